package oci

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	configName = "config.json"
	// copyName is the directory in a bundle that holds the container's copy of the shim.
	// The engine removes it with the bundle.
	copyName = "cudactx-shim"
)

// Prepare edits what a runtime's arguments name, if they start a container that has a GPU or a
// command in one. An error says why that stays untouched, and is no reason not to start it.
func (o Options) Prepare(runtimeArgs []string) error {
	call, err := parseCall(runtimeArgs)
	switch {
	case err == nil && call.bundle != "":
		err = o.prepareContainer(call.bundle)
	case err == nil && call.process != "" && !o.Off:
		err = prepareCommand(call)
	}
	if err != nil && !o.Off {
		// Engines put the container's ID last.
		return fmt.Errorf("a process of container %q starts untouched: %w", runtimeArgs[len(runtimeArgs)-1], err)
	}
	return nil
}

func (o Options) prepareContainer(bundle string) error {
	file, d, err := readConfig(bundle)
	if err != nil {
		return err
	}
	// A bundle may be started many times. Each start goes by the settings of that moment.
	wasEdited := d.isEdited()
	if wasEdited {
		d = d.withoutEdit()
	}
	edit, editErr := o.editOf(d, bundle)
	switch {
	case edit != nil:
		return file.replace(d.with(edit).text())
	case wasEdited:
		return errors.Join(editErr, file.replace(d.text()))
	default:
		return editErr
	}
}

func readConfig(bundle string) (plainFile, document, error) {
	file, err := readFile(filepath.Join(bundle, configName))
	if err != nil {
		return file, document{}, err
	}
	d, err := parseDocument(file.content)
	if err != nil {
		return file, d, fmt.Errorf("%s: %w", configName, err)
	}
	return file, d, nil
}

func (o Options) editOf(d document, bundle string) (*Edit, error) {
	c, err := parseContainer(d.text())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", configName, err)
	}
	c.InUserNamespace = c.InUserNamespace || isInUserNamespace()
	dir, err := filepath.Abs(filepath.Join(bundle, copyName))
	if err != nil {
		return nil, err
	}
	return o.Edit(c, dir, dir)
}

// isInUserNamespace reports whether this process is in a user namespace, as the runtime of an engine without root is.
func isInUserNamespace() bool {
	users, err := os.ReadFile("/proc/self/uid_map")
	return err == nil && !slices.Equal(strings.Fields(string(users)), []string{"0", "0", "4294967295"})
}

// editedBundle returns the bundle of the container which a command joins, or "" if that has no copy of the shim.
// The call does not name it, and asking the runtime would cost more than all else here. But engines put
// the file for the command's process ID into the bundle or below it, and have the container's ID in that path.
func (c call) editedBundle() string {
	for dir := filepath.Dir(c.pidFile); strings.Contains(dir+"/", "/"+c.id+"/") && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, copyName)); err == nil {
			return dir
		}
	}
	return ""
}

// prepareCommand gives the first stage to a command that joins a container which has the shim.
// Engines take such a command's variables from a record of their own, and not from config.json.
func prepareCommand(call call) error {
	bundle := call.editedBundle()
	if bundle == "" {
		return nil
	}
	if _, d, err := readConfig(bundle); err != nil || !d.isEdited() {
		return err
	}
	file, err := readFile(call.process)
	if err != nil {
		return err
	}
	process, err := parseObject(file.content)
	if err != nil {
		return err
	}
	env, err := process.list("env")
	if err != nil {
		return err
	}
	var command Container
	for _, entry := range env {
		command.Env = append(command.Env, decode[string](entry))
	}
	return file.replace(process.with("env", withPreload(env, command.preloadWithShim()).text()).text())
}
