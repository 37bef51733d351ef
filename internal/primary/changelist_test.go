package primary

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// gpu drives a changeList as Change's methods do, with a variable for the driver's flags.
type gpu struct {
	changeList
	flags     flags.Mode
	lastOrder Order
}

func (g *gpu) propose(manager *Device, mode flags.Mode) *Change {
	g.lastOrder++
	c := &Change{device: manager, wanted: Wanted{Choice: flags.Choice{Mode: mode}}, order: g.lastOrder}
	g.add(c)
	return c
}

func (g *gpu) repeat(manager *Device) *Change {
	c := &Change{device: manager, wanted: manager.Wanted(), order: manager.wantedOrder}
	g.addRepeat(c)
	return c
}

func (g *gpu) write(c *Change) {
	g.apply(c, g.flags)
	g.flags = cmp.Or(g.modeFor(c), g.flags)
}

func (g *gpu) succeed(c *Change) {
	g.commit(c)
	if c.order > c.device.wantedOrder {
		c.device.wanted.Store(&c.wanted)
		c.device.wantedOrder = c.order
	}
}

func (g *gpu) putBack(c *Change) {
	if back := g.undo(c); back.needed {
		g.flags = back.flagsMode
	}
}

func newManager() *Device {
	d := new(Device)
	d.wanted.Store(new(Wanted))
	return d
}

// play takes steps such as "a1=spin", "apply a1" and "other=yield", and returns the flags after
// each one that ends in "?". A change's name begins with its manager's; "a2=again" repeats.
func play(t *testing.T, script string) string {
	g, changes := gpu{flags: flags.Auto}, map[string]*Change{}
	managers := map[byte]*Device{'a': newManager(), 'b': newManager()}
	var seen []string
	for step := range strings.SplitSeq(script, ", ") {
		step, look := strings.CutSuffix(step, "?")
		verb, name, _ := strings.Cut(step, " ")
		switch c := changes[name]; verb {
		case "apply":
			g.write(c)
		case "commit":
			g.succeed(c)
		case "set":
			g.write(c)
			g.succeed(c)
		case "withdraw":
			g.withdraw(c)
		case "undo":
			g.putBack(c)
		case "fail":
			Equal(t, name+" must be undone", g.withdraw(c), true)
			g.putBack(c)
		case "repeats":
			seen = append(seen, fmt.Sprint(g.repeats(c)))
		default:
			name, mode, _ := strings.Cut(step, "=")
			switch {
			case name == "other":
				g.flags = Must(flags.ParseMode(mode))(t)
			case mode == "again":
				changes[name] = g.repeat(managers[name[0]])
			default:
				changes[name] = g.propose(managers[name[0]], Must(flags.ParseMode(mode))(t))
			}
		}
		if look {
			seen = append(seen, g.flags.String())
		}
	}
	return strings.Join(seen, " ")
}

func TestOverlappingChanges(t *testing.T) {
	const blocking = "a0=block, set a0, "
	for _, c := range []struct{ name, script, want string }{
		{"a failure restores what was found", "a1=spin, apply a1?, fail a1?", "spin auto"},
		{"also if other code had set it", blocking + "other=yield, a1=spin, apply a1, fail a1?", "yield"},
		{"the later one wins, applied first", "a1=spin, a2=yield, apply a2, apply a1?, commit a2, commit a1?", "yield yield"},
		{"and committed first", "a1=spin, a2=yield, set a2, set a1?, a3=block, apply a3, fail a3?", "yield yield"},
		{"the later one fails", "a1=spin, a2=yield, apply a1, apply a2, fail a2?, fail a1?", "spin auto"},
		{"the earlier one fails", "a1=spin, b1=yield, apply a1, apply b1, fail a1?, fail b1?", "yield auto"},
		{"it fails after being replaced", "a1=spin, a2=yield, apply a1, set a2, other=block, fail a1?", "block"},
		{"a commit below moves the fallback", "a1=spin, a2=yield, apply a1, apply a2, commit a1, fail a2?", "spin"},
		{"a withdrawn mode is no fallback", "a1=spin, apply a1, withdraw a1, a2=yield, apply a2, undo a1?, fail a2?", "yield auto"},
		{"a change without a mode hides none", "a1=spin, apply a1, a2=keep, set a2?, fail a1?", "spin auto"},
		{"nor does one that was never applied", "a1=spin, apply a1, a2=yield, commit a2, fail a1?", "auto"},
		{"a repeat overrules another manager", blocking + "b1=spin, apply b1, a1=again, set a1?, fail b1?", "block block"},
		{"unless it fails", blocking + "b1=spin, apply b1, a1=again, apply a1, fail a1?, fail b1?", "spin block"},
		{"it spares its own newer change", blocking + "a1=spin, apply a1, a2=again, set a2?, fail a1?", "spin block"},
		{"and brings that back", blocking + "a1=spin, apply a1, b1=yield, set b1?, a2=again, set a2?", "yield spin"},
		{"but not an older one", "a1=spin, apply a1, a2=yield, set a2, a3=again, set a3?", "yield"},
		{"the committed mode repeats", blocking + "a1=block, a2=spin, repeats a1, repeats a2", "true false"},
		{"not behind another open one", blocking + "a1=spin, a2=block, repeats a2, withdraw a1, repeats a2", "false true"},
	} {
		Equal(t, c.name, play(t, c.script), c.want)
	}
}

// However changes overlap, the flags end up as if those that succeeded had been made one
// after the other, and the others not at all.
func TestRandomChangesEndAsIfMadeInTurn(t *testing.T) {
	modes := []flags.Mode{flags.Keep, flags.Spin, flags.Yield, flags.Block, flags.Adaptive}
	for seed := range uint64(5000) {
		random, g := rand.New(rand.NewPCG(seed, 0)), gpu{flags: flags.Auto}
		managers := []*Device{newManager(), newManager()}
		var unfinished []*Change
		turn, succeeded, turns := map[*Change]int{}, map[*Change]bool{}, 0
		takeTurn := func(c *Change) { turns++; turn[c] = turns }

		for left := 8; left > 0 || len(unfinished) > 0; {
			if left > 0 && (len(unfinished) == 0 || random.IntN(3) == 0) {
				left--
				manager := managers[random.IntN(2)]
				if random.IntN(4) > 0 {
					unfinished = append(unfinished, g.propose(manager, modes[random.IntN(len(modes))]))
					takeTurn(unfinished[len(unfinished)-1])
					continue
				}
				// A repeat is written at once, as by a retain. Its manager's newer changes get new turns.
				repeat := g.repeat(manager)
				takeTurn(repeat)
				for _, c := range unfinished {
					if c.device == manager && c.order > repeat.order && c.state.isOpen() {
						takeTurn(c)
					}
				}
				g.write(repeat)
				unfinished = append(unfinished, repeat)
				continue
			}
			switch c := unfinished[random.IntN(len(unfinished))]; {
			case c.state == withdrawn:
				g.putBack(c)
			case random.IntN(4) == 0:
				g.withdraw(c)
			case c.state == proposed:
				g.write(c)
			default:
				g.succeed(c)
				succeeded[c] = true
			}
			unfinished = slices.DeleteFunc(unfinished, func(c *Change) bool { return c.state == committed || c.state == closed })
		}

		want, last := flags.Auto, 0
		for c := range succeeded {
			if c.hasMode() && turn[c] > last {
				want, last = c.wanted.Mode, turn[c]
			}
		}
		if g.flags != want || len(g.changes) > 1 {
			t.Fatalf("seed %d: the flags have %v, and %d changes are left; want %v", seed, g.flags, len(g.changes), want)
		}
	}
}
