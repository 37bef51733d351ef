// What Go writes into each copy of the library, so that the C reads no policy and
// the settings reach every process that the library reaches.
#pragma once

#include <stdint.h>

#include "driver.h"

// enum mode has the values of Go's flags.Mode.
enum mode { MODE_KEEP, MODE_AUTO, MODE_SPIN, MODE_YIELD, MODE_BLOCK, MODE_ADAPTIVE, MODES };

static inline bool mode_sleeps(enum mode mode) { return mode == MODE_BLOCK || mode == MODE_ADAPTIVE; }

// mode_names are those of Go's flags.Mode.
extern const char *const mode_names[MODES];

enum { MAX_PATH = 4096 };

// struct modes has the layout of Go's control.Modes.
struct modes {
	uint8_t fallback; // an enum mode, for devices that are not listed
	uint8_t count;
	struct {
		CUuuid uuid;
		uint8_t mode;
	} listed[UINT8_MAX];
};

// struct settings has the layout of Go's settingsImage.
struct settings {
	char magic[16]; // by which Go finds it
	char driver_path[MAX_PATH];
	bool report;
	bool flag_only;           // do not redirect the driver
	bool follows_environment; // a bare mode in CUDACTX_SYNC replaces the modes
	struct modes modes;       // read them with starting_modes
};
extern struct settings settings;

// starting_modes reads the environment at its first call, which is the first use of CUDA:
// scripts set variables after they have imported a library that loads the driver.
const struct modes *starting_modes(void);

// cudactx_get_modes gives the starting modes to a manager, or to a nested "cudactx run".
EXPORT CUresult cudactx_get_modes(struct modes *modes);
