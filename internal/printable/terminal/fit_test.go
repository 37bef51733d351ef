package terminal

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/cudactx/cudactx/internal/testbed"
)

func TestCutApart(t *testing.T) {
	const train = "python train.py --config configs/large.yaml --seed "
	got := CutApart([]string{train + "1", train + "22", train + "22", "serve --model a-model-with-a-long-name", "short"}, 24)
	Equal(t, "lines", strings.Join(got, "\n"), `python train.py --co...1
python train.py --c...22
python train.py --c...22
serve --model a-model...
short`)
}

func TestLinesThatDifferAnywhereStayApartAndFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		line := make([]rune, 1+random.IntN(120))
		for i := range line {
			line[i] = []rune("abcdefä語🚀\u0301 ")[random.IntN(11)]
		}
		first, width := string(line), 20+random.IntN(40)
		line[random.IntN(len(line))] = 'X'
		short := CutApart([]string{first, string(line)}, width)
		if short[0] == short[1] {
			t.Errorf("%q and %q are both cut to %q", first, string(line), short[0])
		}
		for _, text := range short {
			if Width(text) > width || !utf8.ValidString(text) {
				t.Errorf("%q takes %d columns, want valid text of at most %d", text, Width(text), width)
			}
		}
	}
}

func TestWidthAndWrap(t *testing.T) {
	Equal(t, "wide characters", cut("模型模型模型", 8), "模型...")
	for text, want := range map[string]int{"e\u0301": 1, "ｱｲ": 2, "ﬁ": 1, "🚀": 2, "👍🏽": 2} {
		Equal(t, "the width of "+text, Width(text), want)
	}
	Equal(t, "lines", Wrap("one two three four five", 12, "  "), "one two\n  three four\n  five")
}
