#include "waiting/schedule.h"

// Guard looks

// The gap between two guard looks is the time already waited, from MIN_GUARD_GAP up to SHORT_GUARD_GAP. Once a
// tenth of that time is more, it is that tenth, up to MAX_GUARD_GAP.
#define MIN_GUARD_GAP (300 * MICROSECOND) // about as late as the driver's blocking wait
#define SHORT_GUARD_GAP (3 * MILLISECOND)
#define MAX_GUARD_GAP (100 * MILLISECOND)
enum { GUARD_DIVISOR = 10 };

// no_later_than_guard returns the step, or the one to the next guard look if that is shorter.
static struct step no_later_than_guard(const struct schedule *schedule, nanoseconds now, struct step step) {
	nanoseconds waited = schedule->last_busy_at - schedule->began;
	nanoseconds early_gap = clamp(waited, MIN_GUARD_GAP, SHORT_GUARD_GAP);
	struct step guard = sleep_within(schedule->last_busy_at + clamp(waited / GUARD_DIVISOR, early_gap, MAX_GUARD_GAP) - now);
	return guard.sleep < step.sleep ? guard : step;
}

// Looks in the window

// LOOKS_PER_WINDOW trades CPU for lateness when the work varies.
enum { LOOKS_PER_WINDOW = 12 };

// However wide the window, the gap stays small beside the time so far, or beside the longest
// expected time, whichever allows more.
#define BASE_GAP (50 * MICROSECOND)
enum { ELAPSED_DIVISOR = 8, LENGTH_DIVISOR = 100 };

// At SPARSE_GAP it stops growing, since a wake-up this often costs only a few per cent of a core.
// Work that is far overdue goes on to a fraction of the overrun.
#define SPARSE_GAP (1500 * MICROSECOND)
enum { OVERRUN_DIVISOR = 32 };

static bool before_window(const struct schedule *schedule) { return schedule->last_busy_at < schedule->window.from; }

static nanoseconds elapsed_in_window(const struct schedule *schedule) { return max(schedule->last_busy_at, schedule->window.from); }

// window_gap spaces the looks from the start of the window on: as close as the window is narrow,
// and wider again as the work runs over.
static nanoseconds window_gap(const struct schedule *schedule) {
	struct window window = schedule->window;
	nanoseconds elapsed = elapsed_in_window(schedule), overrun = elapsed - window.to;
	nanoseconds wanted = max((window.to - window.from) / LOOKS_PER_WINDOW, overrun / 2);
	nanoseconds small = max(BASE_GAP + elapsed / ELAPSED_DIVISOR, window.to / LENGTH_DIVISOR);
	nanoseconds sparse = max(SPARSE_GAP, max(window.to / LENGTH_DIVISOR, overrun / OVERRUN_DIVISOR));
	return min(wanted, min(small, sparse));
}

// The mode block

// Its gaps are wide enough to be worth sleeping through: a third of the time so far for the
// shortest work, then this base and a sixteenth, up to the limit.
#define BLOCK_BASE_GAP (30 * MICROSECOND)
#define MAX_BLOCK_GAP (250 * MICROSECOND)
#define MIN_BLOCK_SLEEP (MIN_SLEEP / 2)
enum { BLOCK_SHORT_DIVISOR = 3, BLOCK_DIVISOR = 16 };

static nanoseconds block_gap(nanoseconds elapsed) {
	nanoseconds growing = min(elapsed / BLOCK_SHORT_DIVISOR, BLOCK_BASE_GAP + elapsed / BLOCK_DIVISOR);
	return MIN_BLOCK_SLEEP + min(growing, MAX_BLOCK_GAP);
}

struct step schedule_block(const struct schedule *schedule, nanoseconds now) {
	nanoseconds gap = max(window_gap(schedule), block_gap(elapsed_in_window(schedule)));
	nanoseconds next_look = before_window(schedule) ? schedule->window.from : schedule->last_busy_at + gap;
	struct step step = no_later_than_guard(schedule, now, (struct step){next_look - now, next_look - now});
	step.sleep = max(step.sleep, MIN_BLOCK_SLEEP);
	return step;
}

struct step schedule_block_launch(nanoseconds waited) { return (struct step){.sleep = block_gap(waited)}; }

// The mode adaptive

// In a wait shorter than MIN_WAIT, even a punctual wake-up costs more than 1%. After any sleep, the
// host's code also runs about a tenth slower, for its first SLOW_START. To pay for that, the wait must
// be longer still, by SLOW_START_FACTOR times as much of it as the host has to do.
#define MIN_WAIT (200 * MICROSECOND)
#define SLOW_START (25 * MICROSECOND)
enum { SLOW_START_FACTOR = 10 };

// A step during which the work ends outlasts it by half its length on average. So a step of this
// fraction of the time waited costs 0.8%, which leaves a little for waking up.
enum { ALLOWANCE_DIVISOR = 64 };

// PUNCTUAL_GAP is the widest gap between looks in the window at which it pays to reach that on time.
#define PUNCTUAL_GAP (125 * MICROSECOND)

// A cold core costs up to about half a millisecond, which is 1% of LONG_WAIT. Shorter waits sleep
// for WARM_SLEEP at most, or for HOT_SLEEP if the thread is awake for over a tenth of its time.
#define LONG_WAIT (50 * MILLISECOND)
#define HOT_SLEEP (50 * MICROSECOND)
enum { HOST_DIVISOR = 10 };

// MAX_LAUNCH_SLEEP is a small part of what a full queue of the shortest kernels lasts, so the GPU
// does not run dry. It also keeps the core warm for the launches that follow.
#define MAX_LAUNCH_SLEEP (100 * MICROSECOND)

nanoseconds min_wait_for_step(nanoseconds step) { return max(step * ALLOWANCE_DIVISOR, MIN_WAIT); }

// waited_by returns how long the wait will have lasted at some time. The host's work before it is no
// part of that, since the thread may as well have been idle, with a request yet to come.
static nanoseconds waited_by(const struct schedule *schedule, nanoseconds time) { return schedule->earlier_wait + time - schedule->began; }

// too_short_to_sleep says whether any sleep would cost too much. It assumes that the host has as much
// work after this wait as it had before it.
static bool too_short_to_sleep(const struct schedule *schedule, nanoseconds now) {
	nanoseconds host_work = schedule->began - schedule->last_ended;
	return waited_by(schedule, max(now, schedule->window.to)) < MIN_WAIT + SLOW_START_FACTOR * min(host_work, SLOW_START);
}

// may_end says whether the work could end at any moment. A window that is wider than the wait
// before it says too little about that.
static bool may_end(const struct schedule *schedule) {
	struct window window = schedule->window;
	if (!schedule->trusted) return true;
	if (!before_window(schedule)) return true;
	return window.to - window.from > waited_by(schedule, window.from);
}

static struct step predicted_step(const struct schedule *schedule, nanoseconds now) {
	nanoseconds gap = window_gap(schedule);
	if (!before_window(schedule)) return step_to(schedule->last_busy_at + gap - now);
	return (gap < PUNCTUAL_GAP ? punctual_step_to : step_to)(schedule->window.from - now);
}

static nanoseconds longest_sleep(const struct schedule *schedule, nanoseconds now) {
	nanoseconds earliest_end = max(now, schedule->window.from);
	if (waited_by(schedule, earliest_end) >= LONG_WAIT) return MAX_GUARD_GAP;
	nanoseconds awake = schedule->began - schedule->awake_since;
	return awake > (earliest_end - schedule->awake_since) / HOST_DIVISOR ? HOT_SLEEP : WARM_SLEEP;
}

// cut_to shortens a step. One that is not much too long is halved, so that what is left is still worth a sleep.
static struct step cut_to(nanoseconds longest, struct step step) {
	if (step.sleep <= longest) return step;
	nanoseconds sleep = step.until_next_look > 2 * longest ? longest : step.sleep / 2;
	return (struct step){sleep, sleep};
}

struct step schedule_adaptive(const struct schedule *schedule, nanoseconds now) {
	if (too_short_to_sleep(schedule, now)) return POLL;
	struct step step = no_later_than_guard(schedule, now, predicted_step(schedule, now));
	nanoseconds allowance = waited_by(schedule, now) / ALLOWANCE_DIVISOR;
	if (may_end(schedule) && step.until_next_look > allowance) step = punctual_step_to(allowance);
	return cut_to(longest_sleep(schedule, now), step);
}

struct step schedule_adaptive_launch(nanoseconds waited) {
	struct step step = punctual_step_to(min(waited / ALLOWANCE_DIVISOR, 2 * MAX_LAUNCH_SLEEP));
	return step.sleep > MAX_LAUNCH_SLEEP ? (struct step){MAX_LAUNCH_SLEEP, MAX_LAUNCH_SLEEP} : step;
}
