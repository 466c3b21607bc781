#!/bin/sh
# For cron, which mails whatever a job prints. This prints only when a person has to act:
#
#     */15 * * * * /srv/shop/cron.sh /srv/shop

# cron's own PATH has none of the places where pip, pipx and Cargo install a program.
export PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin"
cd "$1" || exit
if said=$(report-fanout run 2>&1 && report-fanout status --check --max-age 36h 2>&1); then
    case $said in
    *"NotifyUrl was not told"*) ;;
    *) exit 0 ;;
    esac
fi
printf '%s\n' "$said"
exit 1
