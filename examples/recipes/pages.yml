# Publishes the table to GitHub Pages each day. Copy it to .github/workflows, beside your report-fanout.json.
# To approve, roll back or withdraw, start it by hand.
#
# The work area holds your rows, so it is a private bucket or container. A cache or an artifact would not do: in a public
# repository, others can read those.
name: pages

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:
    inputs:
      action:
        description: What to do before the run
        type: choice
        options: [nothing, approve, rollback, withdraw, undo-withdraw]
      subject:
        description: A generation's number to approve or roll back to, or a report's name to withdraw
        type: string

concurrency: pages

permissions:
  contents: read
  id-token: write
  pages: write

jobs:
  publish:
    runs-on: ubuntu-24.04
    environment: github-pages
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install
        env:
          WHEEL: ${{ vars.REPORT_FANOUT_WHEEL_URL }}
        run: pipx install "$WHEEL"

      - name: Publish
        id: publish
        # The inputs are variables, so the shell never takes them for code.
        env:
          ACTION: ${{ inputs.action }}
          SUBJECT: ${{ inputs.subject }}
          Configuration__Work: ${{ vars.WORK_URL }}
          Configuration__Destination: site/api
          Configuration__NotifyUrl: ${{ secrets.NOTIFY_URL }}
          AWS_ROLE_ARN: ${{ vars.AWS_ROLE_ARN }}
          AWS_REGION: ${{ vars.AWS_REGION }}
          AWS_ENDPOINT_URL: ${{ vars.AWS_ENDPOINT_URL }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          AZURE_CLIENT_ID: ${{ vars.AZURE_CLIENT_ID }}
          AZURE_TENANT_ID: ${{ vars.AZURE_TENANT_ID }}
        run: |
          set -euo pipefail
          export AWS_EC2_METADATA_DISABLED=true
          for name in "${!AWS_@}" "${!AZURE_@}"; do
            [ -n "${!name}" ] || unset "$name"
          done

          fetch_token() {
            curl --fail --silent --show-error --retry 3 --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
              "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=$1" | jq --join-output .value >"$2.new" && mv "$2.new" "$2"
          }
          # GitHub's token lasts five minutes, and the job reads its file again for each renewal.
          keep_token() {
            fetch_token "$@"
            while sleep 120; do fetch_token "$@" || true; done >/dev/null 2>&1 &
          }
          trap 'jobs -p | xargs -r kill' EXIT
          if [ -v AWS_ROLE_ARN ]; then
            export AWS_WEB_IDENTITY_TOKEN_FILE="$RUNNER_TEMP/aws-token"
            keep_token sts.amazonaws.com "$AWS_WEB_IDENTITY_TOKEN_FILE"
          fi
          if [ -v AZURE_CLIENT_ID ]; then
            export AZURE_FEDERATED_TOKEN_FILE="$RUNNER_TEMP/azure-token"
            keep_token api://AzureADTokenExchange "$AZURE_FEDERATED_TOKEN_FILE"
          fi

          # A held day must not keep a withdrawal off the site, so the workflow fails only after it has deployed.
          attempt() { report-fanout "$@" || echo "failed=true" >>"$GITHUB_OUTPUT"; }
          case $ACTION in
            approve) attempt approve ${SUBJECT:+-- "$SUBJECT"} ;;
            rollback) attempt rollback ${SUBJECT:+"--to=$SUBJECT"} ;;
            withdraw) attempt withdraw -- "$SUBJECT" ;;
            undo-withdraw) attempt withdraw --undo -- "$SUBJECT" ;;
          esac
          attempt run
          # The folder starts empty each time. Only a whole site is deployed.
          report-fanout verify

      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
      - uses: actions/deploy-pages@v4

      - name: Ask for a person
        if: steps.publish.outputs.failed
        run: |
          echo "::error::The site is whole, but the step Publish needs a person. Its log says why."
          exit 1
