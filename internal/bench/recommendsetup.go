package bench

import "fmt"

// minRuns is how many it takes for their spread to say anything of the noise.
const minRuns = 3

// below is true if every run of s took less than every run of other.
func (s Spread) below(other Spread) bool { return s.Most < other.Least }

// against says how s differs from other.
func (s Spread) against(other Spread, what string) string {
	if !s.below(other) && !other.below(s) {
		return "the same " + what + " within the noise"
	}
	return moreOrLess(100*(s.Median/max(other.Median, 1e-6)-1), "%") + " " + what
}

func (s SetupTimes) against(other SetupTimes) string {
	return s.CPU.against(other.CPU, "CPU time") + " and " + s.Wall.against(other.Wall, "wall time")
}

// Recommend advises a change only if that saves CPU beyond the noise, and states the trade.
// It ends with the program's state under the shim.
func (c *Comparison) Recommend() string {
	if c.State == "" {
		return c.verdict()
	}
	return fmt.Sprintf("%s\nUnder \"cudactx run\" its state was %s: %s", c.verdict(), c.State, c.State.Sentence())
}

func (c *Comparison) verdict() string {
	untouched := c.Setups[Untouched].CPU
	switch saves := c.Setups[FlagAlone].CPU.below(untouched) || c.Setups[UnderShim].CPU.below(untouched); {
	case c.Intercepted:
		return c.chooseSetup()
	case saves && c.Runs >= minRuns:
		return c.chooseSetup() + "\nNo wait was intercepted, so the saving comes from the driver's flag."
	case c.State != "":
		return "No wait was intercepted."
	default:
		return "No wait was intercepted: the program does not wait for a GPU, or does so where the shim cannot reach it.\n" +
			`"cudactx ps" tells which, while the program runs under "cudactx run".`
	}
}

func (c *Comparison) chooseSetup() string {
	untouched, flag, run := c.Setups[Untouched], c.Setups[FlagAlone], c.Setups[UnderShim]
	ofFlag := "The driver's flag alone took " + flag.against(untouched) + "."
	ofRun := `"cudactx run" took ` + run.against(untouched) + "."
	flagBeatsRun := flag.Wall.below(run.Wall) || (flag.CPU.below(run.CPU) && !run.Wall.below(flag.Wall))
	condition := func(setup SetupTimes) string {
		if untouched.Wall.below(setup.Wall) {
			return ", if the CPU is worth more to you than the time"
		}
		return ""
	}
	switch {
	case c.Runs < minRuns:
		return fmt.Sprintf("It takes %d runs in each setup to tell a difference from noise.", minRuns)
	case flag.CPU.below(untouched.CPU) && (flagBeatsRun || !run.CPU.below(untouched.CPU)):
		return "Set the driver's blocking flag in the program, as the mode block does" + condition(flag) + ".\n" + ofFlag + "\n" + ofRun
	case !run.CPU.below(untouched.CPU):
		return "Leave the program as it is: no saving of CPU stands out from the noise.\n" + ofRun + "\n" + ofFlag
	default:
		return "Use \"cudactx run\", in mode adaptive" + condition(run) + ".\n" + ofRun + "\n" + ofFlag
	}
}
