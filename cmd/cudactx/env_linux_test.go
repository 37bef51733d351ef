package main

import (
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func (s shell) testEnv(t *testing.T) {
	const (
		// short writes the output with one word in the place of the first stage's path.
		short = ` | sed -E "s|$HOME/cache/[^ ]*-preload.so|STAGE|"`
		apply = `eval "$(cudactx env)"; `
		none  = "CUDACTX_CACHE=/dev/null/cache "
	)
	s.want(t, map[string]string{
		"cudactx env" + short:                     "export CUDACTX_SETTINGS='default'; export LD_PRELOAD='STAGE'; => 0",
		"cudactx env --format slurm" + short:      "export CUDACTX_SETTINGS=default export LD_PRELOAD=STAGE => 0",
		"cudactx env --format Modulefile" + short: `#%Module append-path LD_PRELOAD "STAGE" setenv CUDACTX_SETTINGS "default" => 0`,
		"eval $(cudactx env); program":            wrapped,

		none + "cudactx env":                     " => 0",
		none + "cudactx env --format slurm":      " => 0",
		none + "cudactx env --format modulefile": "#%Module => 0",
		"CUDACTX_DISABLE=1 cudactx env":          " => 0",
		apply + "CUDACTX_DISABLE=1 cudactx env":  "unset CUDACTX_SETTINGS; unset LD_PRELOAD; => 0",

		// A batch job and its steps each apply it.
		"cudactx env >first; " + apply + "cudactx env | cmp first":                                          " => 0",
		apply + `eval "$(cudactx env --sync spin)"; program; echo $LD_PRELOAD | tr -cd :`:                   "1 driver 1 driver => 0",
		`eval "$(cudactx env --sync block,0=spin)"; ` + apply + "program":                                   "1 driver 4 shim => 0",
		"export SYNC=1=spin CUDACTX_SYNC=1=spin; with-env --sync block -- with-env --sync block -- program": "4 shim 1 driver => 0",
		"export SYNC=1=spin CUDACTX_SYNC=1=spin; with-env -- printenv CUDACTX_SYNC":                         "1=spin => 0",
		"with-env -- env SYNC=block,1=spin CUDACTX_SYNC=block,1=spin cudactx run program":                   "4 shim 1 driver => 0",
		"with-env -- env CUDACTX_SYNC=spin program":                                                         "1 driver 1 driver => 0",
		`eval "$(cudactx env --queries sleep)"; with-env --sync block -- printenv CUDACTX_SETTINGS`:         "block,queries=sleep => 0",
	})
	WantText(t, s.run(t, "SYNC=blok cudactx env --format slurm 2>/dev/null"), "print cudactx: this job runs untouched: CUDACTX_SYNC", "=> 0")
	for _, mistake := range []string{"--sync blok", "--format csh", "--queries never", "program"} {
		Equal(t, mistake, s.run(t, "cudactx env "+mistake+" 2>/dev/null"), " => 2")
	}

	// A driver that cannot start shows whether CUDA was started.
	Place(t, LibraryBytes(t, Good), s.dir, "cold/libcuda.so.1")
	const cold = "LD_LIBRARY_PATH=$HOME/cold FAKE_CUINIT=803 cudactx env "
	s.want(t, map[string]string{cold + "--sync block | wc -l": "2 => 0", cold + "--sync 0=block | wc -l": "0 => 0"})
}
