package flags_test

import (
	"fmt"

	"github.com/cudactx/cudactx/flags"
)

func ExampleParse() {
	policy, _ := flags.Parse("cuda:0, cuda:1 = spin; cudaDeviceScheduleBlockingSync")
	fmt.Println(policy)

	_, err := flags.Parse("blok")
	fmt.Println(err)
	// Output:
	// block,0,1=spin
	// unknown mode "blok": did you mean "block"? (the modes are keep, auto, spin, yield, block and adaptive)
}
