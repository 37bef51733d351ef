package main

// This file has the flags that take a value, and those that several commands share.

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/shim/counters"
)

// valueFlag is a flag that takes a value. It implements pflag.Value.
type valueFlag struct {
	name string
	// placeholder stands for the value in the help. If it lists the choices, as "job|user" does, shells complete them.
	placeholder  string
	usage        string
	defaultValue string             // as a user would type it, or "" for none
	parse        func(string) error // stores a value in the command's options
}

// filePlaceholder is the placeholder for which shells complete the names of files.
const filePlaceholder = "FILE"

func (f *valueFlag) Set(text string) error { return f.parse(text) }
func (f *valueFlag) String() string        { return f.defaultValue }
func (f *valueFlag) Type() string          { return f.placeholder }

// addFlags declares flags, and stores their defaults. It panics on a mistake in a declaration, which any test shows.
func addFlags(cmd *cobra.Command, all ...valueFlag) {
	for _, f := range all {
		cmd.Flags().Var(&f, f.name, f.usage)
		var err error
		if choices := strings.Split(f.placeholder, "|"); len(choices) > 1 {
			err = cmd.RegisterFlagCompletionFunc(f.name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		} else if f.placeholder == filePlaceholder {
			err = cmd.RegisterFlagCompletionFunc(f.name, completeFiles)
		}
		if f.defaultValue != "" {
			err = errors.Join(err, f.parse(f.defaultValue))
		}
		if err != nil {
			panic(err)
		}
	}
}

// syncFlag is --sync. If it is repeated, the later policy wins on the devices that it covers.
func syncFlag(policy *flags.Policy, usage string) valueFlag {
	return valueFlag{name: "sync", placeholder: "POLICY", usage: usage, parse: func(text string) error {
		later, err := flags.Parse(text)
		*policy = launch.Override(*policy, later)
		return err
	}}
}

func queriesFlag(queries *counters.Queries, usage string) valueFlag {
	return valueFlag{name: "queries", placeholder: "sleep|spin", usage: usage, parse: queries.Set}
}

// asForRun is the usage of a flag that the help of run describes.
const asForRun = `This is the same as for "run".`

func timeoutFlag(timeout *time.Duration) valueFlag {
	return valueFlag{name: "timeout", placeholder: "DURATION", defaultValue: "30s", usage: "Give up after this long.", parse: storeDuration(timeout)}
}

func simulateFlag(devices *int) valueFlag {
	return valueFlag{name: "simulate", placeholder: "N", usage: "Use this many simulated GPUs, which never happens unasked.", parse: storeCount(devices)}
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "Print JSON.")
}

func storeText(target *string) func(string) error {
	return func(text string) error {
		*target = text
		return nil
	}
}

func storeCount(count *int) func(string) error {
	const maxCount = 1024
	return func(text string) (err error) {
		if *count, err = strconv.Atoi(text); err != nil || *count < 1 || *count > maxCount {
			return fmt.Errorf("want a whole number from 1 to %d", maxCount)
		}
		return nil
	}
}

func storeDuration(duration *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *duration, err = time.ParseDuration(text); err != nil || *duration <= 0 {
			return errors.New("want a length of time above 0, such as 500ms or 30s")
		}
		return nil
	}
}
