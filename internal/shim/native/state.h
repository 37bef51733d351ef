// The state of this process, for its report. Go's package internal/shim/counters names the same
// states for "cudactx ps", and writes its thresholds and sentences into each copy of the library.
#pragma once

// enum state is in the order of Go's counters.States.
enum state { STATE_SLEEPING, STATE_HOST_BOUND, STATE_POLLING, STATE_SPINNING, STATE_IDLE, STATE_FLAG_ONLY, STATES };

// struct thresholds has the layout of Go's counters.Thresholds.
struct thresholds {
	double hot, notable, little;      // shares of a core
	double many_queries, few_queries; // queries a second
};

enum { MAX_STATE_TEXT = 256 };

// struct states has the layout of Go's statesImage.
struct states {
	char magic[16]; // by which Go finds it
	struct thresholds limits;
	char texts[STATES][MAX_STATE_TEXT]; // each state's name and sentence
};
extern struct states states;

// struct activity is what the process did over some time. Its times are in cores.
struct activity {
	double cpu, asleep, polling, in_driver;
	double queries_per_second;
};

// state_of has the rules of Go's Activity.State, which gives their reasons. A test compares the two.
enum state state_of(struct activity a);
