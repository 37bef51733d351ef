#include "report/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "counters/counters.h"
#include "counters/requests.h"
#include "report/command.h"
#include "report/state.h"
#include "settings/settings.h"

// A pipe takes MAX_REPORT bytes in one piece.
enum { MAX_REPORT = 4096 };

static pid_t loaded_in;
static struct counters_start at_load;

// struct text is a report as it is put together. What does not fit is left out.
struct text {
	char bytes[MAX_REPORT];
	size_t length;
};

// struct totals is the sum of all slots, with times in seconds. Doubles do not overflow on junk.
struct totals {
	double waits[WAIT_KINDS], asleep[WAIT_KINDS], polling[WAIT_KINDS];
	double queries, in_driver;
};

static double seconds(nanoseconds time) { return (double)time / (double)SECOND; }

__attribute__((format(printf, 2, 3))) static void append(struct text *text, const char *format, ...) {
	size_t room = sizeof text->bytes - text->length;
	va_list values;
	va_start(values, format);
	// NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): clang-tidy 14 overlooks va_start in all but its first file
	int length = vsnprintf(text->bytes + text->length, room, format, values);
	va_end(values);
	if (length > 0 && (size_t)length < room) text->length += (size_t)length;
}

static struct totals add_up(const struct page *page) {
	struct totals totals = {0};
	nanoseconds now = clock_coarse();
	for (const struct slot *slot = page->slots; slot < page->slots + PAGE_SLOTS; slot++) {
		for (int kind = 0; kind < WAIT_KINDS; kind++) {
			totals.waits[kind] += (double)slot->waits[kind];
			totals.asleep[kind] += seconds(slot->asleep[kind]);
			totals.polling[kind] += seconds(slot->polling[kind]);
		}
		nanoseconds since = slot->in_driver_since; // of a thread that is still waiting
		totals.in_driver += seconds(slot->in_driver) + (since > 0 && since < now ? seconds(now - since) : 0);
		totals.queries += (double)slot->queries;
	}
	return totals;
}

static double sum(const double by_kind[WAIT_KINDS]) {
	double all = 0;
	for (int kind = 0; kind < WAIT_KINDS; kind++) all += by_kind[kind];
	return all;
}

static void append_waits(struct text *text, const struct totals *totals) {
	static const char *const names[WAIT_KINDS] = {"stream", "event", "context", "copy", "full queue", "other"};
	append(text, "cudactx: process %d: %s\n", getpid(), sum(totals->waits) > 0 ? "intercepted these waits" : "no wait was intercepted");
	for (int kind = 0; kind < WAIT_KINDS; kind++) {
		if (totals->waits[kind] == 0) continue;
		append(text, "cudactx:   %-10s %9.0f waits %10.3f s asleep %9.3f s polling\n", names[kind], totals->waits[kind],
		       totals->asleep[kind], totals->polling[kind]);
	}
}

// struct used_modes is the modes in force, by ordinal, as Go's Page.UsedDevices finds them.
struct used_modes {
	int count;
	struct {
		int ordinal;
		enum mode mode;
	} devices[MAX_DEVICES];
	bool agree, any_sleeps, program_chose;
};

static struct used_modes find_modes(const struct page *page) {
	struct used_modes used = {.agree = true};
	for (int ordinal = 0; ordinal < MAX_DEVICES; ordinal++) {
		enum mode mode = page->devices[ordinal].mode;
		if (page->devices[ordinal].used != 1 || mode >= NAMED_MODES) continue;
		used.any_sleeps |= mode_sleeps(mode);
		if (mode_sleeps(mode) && real.redirected) mode = requested_mode(mode);
		used.program_chose |= (page->details[ordinal].traits & PROGRAM_CHOSE) != 0;
		used.devices[used.count].ordinal = ordinal;
		used.devices[used.count++].mode = mode;
		used.agree &= mode == used.devices[0].mode;
	}
	return used;
}

// append_modes gives one word if the devices agree, and else a policy, which is cut if it is long.
static void append_modes(struct text *text, const struct used_modes *used) {
	enum { MAX_LISTED = 64 };
	if (used->count == 0) return;
	append(text, "cudactx:   mode       %s", used->agree ? mode_names[used->devices[0].mode] : "");
	for (int i = 0; !used->agree && i < used->count && i < MAX_LISTED; i++) {
		append(text, "%s%d=%s", i > 0 ? "," : "", used->devices[i].ordinal, mode_names[used->devices[i].mode]);
	}
	append(text, "%s%s\n", !used->agree && used->count > MAX_LISTED ? ",..." : "", used->program_chose ? " (the program chose block)" : "");
}

// has_started_cuda asks for the count of devices, which fails until the driver is started. A forked
// child cannot use its parent's driver, and the program may have unloaded it.
static bool has_started_cuda(void) {
	int count = 0;
	return getpid() == loaded_in && driver_presence() == DRIVER_JOINED && real.cuDeviceGetCount(&count) == CUDA_SUCCESS;
}

// The report is one write, so that those of several processes do not mix.
static void print_report(void) {
	const struct page *page = counters_page();
	struct used_modes used = find_modes(page);
	// A process that has only loaded the driver reports nothing.
	if (settings_disabled() || (used.count == 0 && !has_started_cuda())) return;

	// Times run from the first use of a GPU, as the counters do, so that loading a large program does not decide its state.
	const struct counters_start *start = used.count ? counters_start() : &at_load;
	double wall = seconds(max(clock_now() - start->wall, 1)), cpu = seconds(clock_process_cpu() - start->cpu);
	struct totals totals = add_up(page);
	const double figures[FIGURES] = {
		[CPU] = cpu / wall, [ASLEEP] = sum(totals.asleep) / wall, [POLLED] = sum(totals.polling) / wall,
		[LEFT_TO_DRIVER] = totals.in_driver / wall, [QUERIES_PER_SECOND] = totals.queries / wall};
	bool without_pause = !real.redirected && (used.any_sleeps || (page->forwards && used.count == 0));

	struct text text = {0};
	append_waits(&text, &totals);
	append(&text, "cudactx:   command    %s\n", command_read(settings.full_command).text);
	append_modes(&text, &used);
	append(&text, "cudactx:   time       %.3f s wall, %.3f s CPU, since it %s\n", wall, cpu, used.count ? "first used a GPU" : "loaded the driver");
	append(&text, "cudactx:   state      %s\n", without_pause ? state_without_pause() : state_of(figures));
	if (write(STDERR_FILENO, text.bytes, text.length) < 0) return; // there is nowhere else to say so
}

void report_at_load(void) {
	if (!settings.report || atexit(print_report) != 0) return;
	loaded_in = getpid();
	at_load.wall = clock_now();
	at_load.cpu = clock_process_cpu();
}
