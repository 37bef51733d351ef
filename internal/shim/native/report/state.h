// The state of this process, for its report. The rules and sentences are those of "cudactx ps":
// Go's package internal/shim/counters has them too, and tests hold both to its testdata/states.json.
#pragma once

// enum figure is what the process did over some time. Times are in cores.
enum figure { CPU, ASLEEP, POLLED, LEFT_TO_DRIVER, QUERIES_PER_SECOND, FIGURES };

// state_of returns the name and the sentence of the state that the figures show.
const char *state_of(const double figures[FIGURES]);

// state_without_pause returns the same for a process whose driver could not be redirected.
const char *state_without_pause(void);
