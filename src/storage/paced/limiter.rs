//! Caps the writes of the whole process: how many are in flight, their bytes, and their rate.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter, clock::Clock};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

const FIRST_WINDOW: f64 = 10.0;
const LEAST_WINDOW: f64 = 4.0;
/// Below the 600 connections that a Consumption instance may hold.
const MOST_WINDOW: f64 = 500.0;
/// A refusal takes one from the window and a success adds this, so it settles where 3% are refused.
const CAUTIOUS_STEP: f64 = 0.03;
/// What the service took before such a pause says little about now.
const IDLE: Duration = Duration::from_secs(60);
/// A client makes so many round trips a second even to a distant region.
const FEWEST_ROUND_TRIPS_A_SECOND: u64 = 5;
/// A larger report goes alone.
const MAX_BYTES: u32 = 64 << 20;
/// The bytes being sent at once start here, so that a slow link is found before anything times out.
const FIRST_LINK_BYTES: u64 = 8 << 20;
const LEAST_LINK_BYTES: u64 = 64 << 10;
/// The link is shared out in so many units, whatever its width.
const LINK_UNITS: u64 = 1 << 26;

/// How an attempt went.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    /// The write took under a quarter of its time limit.
    Quick,
    Slow,
    /// The service was busy, or the connection broke.
    Refused,
    TimedOut,
}

/// How many writes may be in flight. It doubles each round trip until the first refusal.
#[derive(Clone, Copy)]
struct InFlight {
    size: f64,
    most: f64,
    step: f64,
}

impl InFlight {
    fn new(fixed: Option<u32>, room: u32) -> Self {
        let fixed = fixed.map(f64::from);
        let most = fixed.unwrap_or(MOST_WINDOW).min(room.into());
        Self { size: fixed.unwrap_or(FIRST_WINDOW).min(most), most, step: 1.0 }
    }

    fn adapt(&mut self, refused: bool) {
        if refused {
            self.step = CAUTIOUS_STEP;
        }
        let change = if refused { -1.0 } else { self.step };
        self.size = (self.size + change).max(LEAST_WINDOW).min(self.most);
    }
}

pub struct Limiter {
    per_second: NonZeroU32,
    first: InFlight,
    state: Mutex<Pace>,
    slots: Semaphore,
    /// The bytes of the reports that are held in memory.
    bytes: Semaphore,
    /// Of reports being sent. A narrower link makes each byte cost more units.
    link: Semaphore,
    /// Behind a lock so that writers queue, and only the first watches the clock.
    rate: tokio::sync::Mutex<RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Duration>>>,
}

struct Pace {
    window: InFlight,
    /// Slots that exist, free or taken. Above the window, they are retired as they come back.
    slots: usize,
    /// How many bytes may be on their way at once.
    link_bytes: u64,
    last_answer: Instant,
}

/// The right to have one write in flight. It is kept through that write's retries.
pub struct Permit<'a> {
    limiter: &'a Limiter,
    size: u64,
    _bytes: Option<SemaphorePermit<'a>>,
}

impl Limiter {
    /// A low rate leaves room for fewer than the window does.
    pub fn most_in_flight(&self) -> u64 {
        (self.first.most as u64).min(u64::from(self.per_second.get()).div_ceil(FEWEST_ROUND_TRIPS_A_SECOND))
    }

    /// `room` is the most writes in flight that the process can hold, whatever `parallelism` asks for.
    pub fn new(parallelism: Option<u32>, room: u32, per_second: NonZeroU32) -> Self {
        let first = InFlight::new(parallelism, room);
        // Timers are coarse, so a high rate needs a burst. It comes out of the rate, to keep the cap exact.
        let extra = per_second.get() / 100;
        let steady = NonZeroU32::new(per_second.get() - extra).unwrap_or(per_second);
        let quota = Quota::per_second(steady).allow_burst(NonZeroU32::new(extra).unwrap_or(NonZeroU32::MIN));
        Self {
            per_second,
            first,
            state: Mutex::new(Pace {
                window: first,
                slots: first.size as usize,
                link_bytes: FIRST_LINK_BYTES,
                last_answer: Instant::now(),
            }),
            slots: Semaphore::new(first.size as usize),
            bytes: Semaphore::new(MAX_BYTES as usize),
            link: Semaphore::new(LINK_UNITS as usize),
            rate: RateLimiter::direct_with_clock(quota, TokioClock(Instant::now())).into(),
        }
    }

    pub async fn admit(&self, bytes: usize) -> Permit<'_> {
        self.change(|state| {
            if state.last_answer.elapsed() > IDLE {
                state.window = self.first;
            }
        });
        // Neither semaphore is ever closed.
        let held = self.bytes.acquire_many(bytes.min(MAX_BYTES as usize) as u32).await.ok();
        self.slots.acquire().await.into_iter().for_each(SemaphorePermit::forget);
        Permit { limiter: self, size: bytes as u64, _bytes: held }
    }

    fn change(&self, change: impl FnOnce(&mut Pace)) {
        let mut state = self.state.lock();
        change(&mut state);
        let wanted = state.window.size as usize;
        if wanted > state.slots {
            self.slots.add_permits(wanted - state.slots);
            state.slots = wanted;
        } else if wanted < state.slots {
            state.slots -= self.slots.forget_permits(state.slots - wanted);
        }
    }
}

impl<'a> Permit<'a> {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Waits until the link and the rate allow another attempt. Keep what it returns until that is answered.
    pub async fn pace(&self) -> Option<SemaphorePermit<'a>> {
        let link_bytes = self.limiter.state.lock().link_bytes;
        let units = LINK_UNITS.min(self.size * LINK_UNITS / link_bytes);
        let share_of_link = self.limiter.link.acquire_many(units as u32).await.ok();
        let rate = self.limiter.rate.lock().await;
        while let Err(not_yet) = rate.check() {
            sleep(not_yet.wait_time_from(rate.clock().now())).await;
        }
        share_of_link
    }

    pub fn report(&self, answer: Answer) {
        self.limiter.change(|state| {
            state.window.adapt(matches!(answer, Answer::Refused | Answer::TimedOut));
            state.link_bytes = match answer {
                Answer::Quick => u64::from(MAX_BYTES).min(state.link_bytes + self.size),
                Answer::TimedOut => LEAST_LINK_BYTES.max(state.link_bytes / 2),
                Answer::Slow | Answer::Refused => state.link_bytes,
            };
            state.last_answer = Instant::now();
        });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.limiter.change(|state| state.slots -= 1);
    }
}

/// Tokio's clock, so that a test can pause it.
struct TokioClock(Instant);

impl Clock for TokioClock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.0.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt, stream};

    use super::*;

    const UNLIMITED: NonZeroU32 = NonZeroU32::new(10_000_000).unwrap();

    fn take_all(limiter: &Limiter, bytes: usize) -> Vec<Permit<'_>> {
        std::iter::from_fn(|| tokio::task::unconstrained(limiter.admit(bytes)).now_or_never()).collect()
    }

    /// Fills the window, answers every write alike, and says how many there were.
    fn round_trip(limiter: &Limiter, refused: bool) -> usize {
        take_all(limiter, 1).iter().map(|permit| permit.report(answer(refused))).count()
    }

    fn answer(refused: bool) -> Answer {
        if refused { Answer::Refused } else { Answer::Quick }
    }

    #[tokio::test]
    async fn the_bytes_being_sent_rise_with_quick_answers_and_fall_with_timeouts() {
        let limiter = Limiter::new(None, u32::MAX, UNLIMITED);
        let permits = take_all(&limiter, 2 << 20);
        let sent_at_once = |answer| {
            let sending: Vec<_> = permits.iter().map_while(|it| it.pace().now_or_never()).collect();
            permits[0].report(answer);
            sending.len()
        };
        let answers = [Answer::Slow, Answer::Quick, Answer::TimedOut, Answer::TimedOut, Answer::TimedOut, Answer::Slow];
        assert_eq!(answers.map(sent_at_once), [4, 4, 5, 2, 1, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn starts_at_ten_doubles_to_the_cap_and_starts_over_after_a_pause() {
        let limiter = Limiter::new(None, u32::MAX, UNLIMITED);
        assert_eq!([(); 8].map(|()| round_trip(&limiter, false)), [10, 20, 40, 80, 160, 320, 500, 500]);
        sleep(IDLE * 2).await;
        assert_eq!(round_trip(&limiter, false), 10);
    }

    #[tokio::test]
    async fn a_fixed_cap_is_never_passed_but_yields_to_refusals() {
        let limiter = Limiter::new(Some(7), u32::MAX, UNLIMITED);
        assert_eq!([false, false, true, false].map(|refused| round_trip(&limiter, refused)), [7, 7, 7, 4]);
        let single = Limiter::new(Some(1), u32::MAX, UNLIMITED);
        assert_eq!([true, false, false].map(|refused| round_trip(&single, refused)), [1, 1, 1]);
    }

    #[tokio::test]
    async fn no_window_passes_the_room_that_the_process_has() {
        for (parallelism, wanted) in [(None, [10, 20, 25, 25]), (Some(300), [25; 4])] {
            let limiter = Limiter::new(parallelism, 25, UNLIMITED);
            assert_eq!([(); 4].map(|()| round_trip(&limiter, false)), wanted);
        }
    }

    #[tokio::test]
    async fn settles_at_what_the_service_takes() {
        const CAPACITY: usize = 50;
        let (limiter, mut stored, mut refused) = (Limiter::new(None, u32::MAX, UNLIMITED), 0, 0);
        for _ in 0..200 {
            let permits = take_all(&limiter, 1);
            permits.iter().enumerate().for_each(|(n, permit)| permit.report(answer(n >= CAPACITY)));
            stored += permits.len().min(CAPACITY);
            refused += permits.len().saturating_sub(CAPACITY);
        }
        assert!(stored > 190 * CAPACITY && refused < stored / 20, "{stored} stored, {refused} refused");
    }

    #[tokio::test]
    async fn a_low_rate_leaves_room_for_few_writes() {
        let room = |rate| Limiter::new(None, u32::MAX, NonZeroU32::new(rate).unwrap()).most_in_flight();
        assert_eq!([1, 50, 15_000].map(room), [1, 10, 500]);
    }

    #[tokio::test]
    async fn bytes_are_capped_and_a_giant_goes_alone() {
        let limiter = Limiter::new(None, u32::MAX, UNLIMITED);
        assert_eq!(take_all(&limiter, 16 << 20).len(), 4);
        assert_eq!(take_all(&limiter, 1 << 30).len(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn no_second_holds_more_than_the_rate() {
        for rate in [1, 250, 3_000] {
            let limiter = Limiter::new(None, u32::MAX, NonZeroU32::new(rate).unwrap());
            let write = async |_| {
                drop(limiter.admit(1).await.pace().await);
                Instant::now()
            };
            let times: Vec<_> = stream::iter(0..3 * rate).map(write).buffered(10).collect().await;
            let spans: Vec<_> = times.windows(rate as usize + 1).map(|it| it[rate as usize] - it[0]).collect();
            assert!(spans.iter().all(|span| (1.0..1.05).contains(&span.as_secs_f64())), "at {rate} a second");
        }
    }
}
