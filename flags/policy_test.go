package flags_test

import (
	"encoding/json"
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
)

// The ordinals run against PCI order, and 2 and 3 are MIG instances of one card.
var machine = []flags.Device{
	device(0, "NVIDIA H100 80GB HBM3", "GPU-8f3a", "0000:CB:00.0", 9, 0),
	device(1, "GeForce GTX 1080/PCIe", "GPU-8f3b", "0000:3B:00.0", 6, 1),
	device(2, "NVIDIA A100 MIG 1g.5gb", "MIG-1111", "0001:1A:00.0", 8, 0),
	device(3, "NVIDIA A100 MIG 1g.5gb", "MIG-2222", "0001:1A:00.0", 8, 0),
	device(4, "Orin", "GPU-0000", "0000:00:00.0", 8, 7),
}

func device(ordinal int, name, uuidStart, address string, major, minor int) flags.Device {
	return flags.Device{
		Ordinal: ordinal, Name: name, UUID: uuidStart + "0000-0000-0000-0000-000000000000", PCIAddress: address,
		Integrated: name == "Orin", ComputeMajor: major, ComputeMinor: minor,
	}
}

// resolve returns the modes of machine's devices, with "-" for those not covered.
func resolve(text string) (string, error) {
	policy, err := flags.Parse(text)
	if err != nil {
		return "", err
	}
	choices, err := policy.Resolve(machine)
	var modes []string
	for _, c := range choices {
		if c.Rule == "" {
			modes = append(modes, "-")
		} else {
			modes = append(modes, c.Mode.String())
		}
	}
	return strings.Join(modes, " "), err
}

// Users store these texts: every later version must read them the same way.
func TestPolicyText(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "- - - - -",
		"keep":                                  "keep keep keep keep keep",
		"block,0=spin":                          "spin block block block block",
		"0=spin,block,BLOCKING_SYNC":            "spin block block block block",
		"adaptive; 0,1=spin; GPU-8f3a=yield":    "yield spin adaptive adaptive adaptive",
		"name:*H100*=block,integrated=spin":     "block - - - spin",
		"\uFEFF\" Block ;;\r\n 1 = SPIN,\"\r\n": "block spin block block block",
		"'cuda:1, 3 - 4=auto'":                  "- auto - auto auto",
		"0=spin,*=yield,4=keep":                 "yield yield yield yield keep",
		"3-9223372036854775807=spin":            "- - - spin spin",
		"mig-2=spin":                            "- - - spin -",
		"3b:00.0=spin,00000000:CB:00.0=block":   "block spin - - -",
		"0001:1a:00.0=spin":                     "- - spin spin -",
		"NAME : geforce*=spin,name:*B200*=auto": "- spin - - -",
		"name:nvidia [ah]100 *=spin":            "spin - spin spin -",

		"name:[!N]*=spin":      "- spin - - spin",
		"name:[^N]*=spin":      "- spin - - spin",
		"name:[!g]*[!3n]=spin": "- - spin spin -",
		"name:[o[!]*=spin":     "- - - - spin",
		`name:\[!N]*=spin`:     "- - - - -",

		"block  # saves a core":       "block block block block block",
		"\"block\"\t# it's \"cheap\"": "block block block block block",
		"'block # it's cheap'":        "block block block block block",
		"# name: mine\r0=spin # was 1=spin, or; yield\n#2=spin\n3=auto": "spin - - auto -",
		"name:orin=spin # name:*=auto":                                  "- - - - spin",
		"name:* #2=spin,1=auto # the glob keeps its #":                  "- auto - - -",
		"# nothing": "- - - - -",

		"sm_80=spin":                "- - spin spin -",
		"sm_80+=spin,sm_90=block":   "block - spin spin spin",
		"SM_86 + = spin":            "spin - - - spin",
		"sm61,compute_87=spin":      "- spin - - spin",
		"sm 8.7+=spin,sm-61=auto":   "spin auto - - spin",
		"sm_90a=spin":               "spin - - - -",
		"sm_100+,sm_120,sm_89=spin": "- - - - -",

		"cuda:all=spin": "spin spin spin spin spin",
		"CUDA1,gpu:2,/device:GPU:3=spin,/gpu:4=auto":          "- spin spin spin auto",
		"8f3b0000-0000-0000-0000-000000000000=spin":           "- spin - - -",
		"22220000-0000-0000-0000-000000000000=spin":           "- - - spin -",
		"8F3A0000=spin,8f3b0000000000000000000000000000=auto": "spin auto - - -",
		"UUID: GPU-8f3b=spin":                                 "- spin - - -",
		"PCI:0000:3b:00=spin,pci@0000:cb:00.0=auto":           "auto spin - - -",
	} {
		if got, err := resolve(text); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestPolicyMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"blok":                        `"blok": did you mean "block"?`,
		"block,0=spn":                 `rule "0=spn": unknown mode "spn": did you mean "spin"?`,
		"4":                           `did you mean "block"?`,
		"0=4":                         `did you mean "block"?`,
		"1":                           `did you mean "block"? (for device 1, write 1=MODE`,
		"2":                           `did you mean "yield"? To save CPU, write "block"`,
		"sleep":                       `did you mean "block"?`,
		"Slep":                        `did you mean "block"?`,
		"TRUE":                        `did you mean "block"?`,
		"0=on":                        `did you mean "block"?`,
		"off":                         `did you mean "keep"? To save CPU`,
		"busy-wait":                   `did you mean "spin"?`,
		"block,#1=spin":               `unknown selector "#1"`,
		"0 # first\n=spin":            "is a number",
		"GPU 1=spin":                  "how nvidia-smi counts",
		"cuda=spin":                   `unknown selector "cuda"`,
		"8f3a=spin":                   `unknown selector "8f3a"`,
		"PCI:59:0:0=spin":             "unknown selector",
		"deadbeef-0000=spin":          "matches no device",
		"block,spin":                  `write "0=block,1=spin"`,
		"7,block":                     `selector "7" has no mode`,
		"3;1=spin":                    `selector "3" has no mode`,
		"1 2=spin":                    `unknown selector "1 2"`,
		"0:spin":                      "SELECTOR=MODE",
		"=spin":                       "selector is missing",
		"0=":                          "mode is missing",
		"-1=spin":                     `unknown selector "-1"`,
		"3-1=spin":                    `did you mean "1-3"?`,
		"99999999999999999999=spin":   "too large",
		"integated=spin":              `did you mean "integrated"?`,
		"sm_9=spin":                   `did you mean "sm_90"?`,
		"sm_10+=spin":                 `did you mean "sm_100+"?`,
		"sm_860=spin":                 `did you mean "sm_86"?`,
		"sm_1200+=spin":               `did you mean "sm_120+"?`,
		"sm_999=spin":                 "is no compute capability",
		"sm_8.60=spin":                "unknown selector",
		"sm_090=spin":                 "unknown selector",
		"sm_90a+=spin":                `write "sm_90" for that compute capability, or "sm_90+"`,
		"sm_100f=spin":                `write "sm_100" for that`,
		"8.6+=spin":                   `write "sm_86+"`,
		"sm>=90=spin":                 "sm_90+",
		"sm_90":                       `selector "sm_90" has no mode`,
		"name:[=spin":                 "needs a glob",
		`name:"*H100*"=spin`:          "without quotes",
		"\x1b[2J":                     `"\x1b[2J"`,
		"b\x00l\x00":                  "UTF-8",
		strings.Repeat(" ", 64<<10+1): "64 KiB",
		"0,5=spin":                    "\"5\" matches no device; the devices are:\n  0: \"NVIDIA H100",
		"5-9=spin":                    "matches no device",
		"GPU-1111=spin":               "matches no device",
		"1a:00.0=spin":                "matches no device",
		"GPU-8f3=spin":                "matches 2 devices",
	} {
		var mistake *flags.PolicyError
		if _, err := resolve(text); !errors.As(err, &mistake) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives error %v; want a PolicyError with %q", text, err, want)
		} else if (mistake.Selector != "") != strings.Contains(want, "matches") {
			t.Errorf("%.40q blames the devices for selector %q", text, mistake.Selector)
		}
	}
}

func TestUnidentifiedDeviceMayBeTheOneMeant(t *testing.T) {
	selector, err := flags.ParseSelector("GPU-dead, 0")
	if err != nil {
		t.Fatal(err)
	}
	got, err := selector.Select([]flags.Device{machine[0], {Ordinal: 1}})
	if err != nil || len(got) != 1 || got[0] != machine[0] {
		t.Errorf("Select = %v, %v; want device 0", got, err)
	}
}

func TestPolicyAsFlagAndJSON(t *testing.T) {
	var config struct {
		Policy flags.Policy
		Mode   flags.Mode
	}
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.Var(&config.Policy, "sync", "")
	set.Var(&config.Mode, "mode", "")
	if err := set.Parse([]string{"-sync", "cuda:0=SPIN; block", "-mode", "yield"}); err != nil {
		t.Fatal(err)
	}
	const want = `{"Policy":"block,0=spin","Mode":"yield"}`
	if got, err := json.Marshal(config); string(got) != want || err != nil {
		t.Fatalf("JSON is %s, %v; want %s", got, err, want)
	}
	if err := json.Unmarshal([]byte(`{"Policy":"auto,1=blok"}`), &config); err == nil || config.Policy.String() != "block,0=spin" {
		t.Errorf("bad JSON gives %v and leaves %q", err, config.Policy)
	}
	if err := json.Unmarshal([]byte(`{"Policy":"1=auto","Mode":"spin"}`), &config); err != nil ||
		config.Policy.String() != "1=auto" || config.Mode != flags.Spin {
		t.Errorf("good JSON gives %v and %v", err, config)
	}
}

func TestMerge(t *testing.T) {
	first, _ := flags.Parse("block,0=spin")
	for text, want := range map[string]string{"1=yield": "block,0=spin,1=yield", "keep": "keep,0=spin"} {
		later, _ := flags.Parse(text)
		if got := first.Merge(later).String(); got != want {
			t.Errorf("merging %q gives %q, want %q", text, got, want)
		}
	}
}

func TestPolicyFromValues(t *testing.T) {
	base, _ := flags.Policy{}.WithDefault(flags.Block)
	policy, err := base.WithRule(flags.Ordinal(1), flags.Spin)
	if choices, _ := policy.Resolve(machine[:2]); err != nil || policy.String() != "block,1=spin" || base.String() != "block" ||
		choices[0].Mode != flags.Block || choices[1].Mode != flags.Spin {
		t.Errorf("got %q from %q, which gives %v, and error %v", policy, base, choices, err)
	}
	refused := func(got flags.Policy, err error) {
		t.Helper()
		if !errors.As(err, new(*flags.PolicyError)) || got.String() != "block" {
			t.Errorf("got %q, %v; want the policy unchanged, and a PolicyError", got, err)
		}
	}
	refused(base.WithDefault(9))
	refused(base.WithRule(flags.Ordinal(0), 9))
	refused(base.WithRule(flags.Ordinal(-1), flags.Spin))
}

func TestWarningsSuggestAPatternThatMatches(t *testing.T) {
	for text, want := range map[string]string{
		"name:H100=spin":                `"name:*H100*" would match "NVIDIA H100 80GB HBM3"`,
		"name:H100=spin,name:H100=auto": `"name:*H100*"`,
		"0,name:a100*=spin":             `"name:*a100*"`,
		"name:NVIDIA H100=spin":         `"name:*NVIDIA H100*"`,
		"name:H100-HBM3=spin":           `"name:*H100*HBM3*"`,
		"name:.*H100.*=spin":            `not a regular expression; "name:*H100*" would match`,
		`name:^NVIDIA\s+H\d+.+$=spin`:   `"name:*NVIDIAH[0-9]*"`,
		"name:.*B200.*=spin":            "",
		"name:*H100*=spin":              "",
		"name:Orin=spin":                "",
		"name:*B200*=spin,block":        "",
		"name:[!ngo]*=spin":             "",
		"name:-=spin":                   "",
	} {
		policy, _ := flags.Parse(text)
		got := policy.Warnings(machine)
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%q gives warnings %q; want one with %q, or none if that is empty", text, got, want)
		}
	}
}

func TestAListOfSelectorsMayEndInAComma(t *testing.T) {
	for text, want := range map[string]string{"0,1,": "0,1", `"0, 1 , "` + "\r\n": "0,1", ",": "", "0,,1": ""} {
		if selector, err := flags.ParseSelector(text); selector.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q and %v; want %q, or an error if that is empty", text, selector, err, want)
		}
	}
}
