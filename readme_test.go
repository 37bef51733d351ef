package cudactx_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

// maxManualWords is for the README and docs together, counted as wc -w does.
const maxManualWords = 12_000

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func readText(t *testing.T, name string) string {
	return strings.ReplaceAll(string(Must(os.ReadFile(name))(t)), "\r", "")
}

// readPages returns the text of each file that one of the patterns matches, by its name.
func readPages(t *testing.T, patterns ...string) map[string]string {
	pages := map[string]string{}
	for _, pattern := range patterns {
		names := Must(filepath.Glob(pattern))(t)
		if len(names) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, name := range names {
			pages[filepath.Clean(name)] = readText(t, name)
		}
	}
	return pages
}

// goBlocks returns a page's blocks of Go code.
func goBlocks(t *testing.T, page string) (blocks []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(readText(t, page), -1) {
		if block[1] == "go" {
			blocks = append(blocks, block[2])
		}
	}
	return blocks
}

// runGo returns the output of a go command that must succeed.
func runGo(t *testing.T, args ...string) string {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func TestManualsProgramRuns(t *testing.T) {
	blocks := goBlocks(t, "README.md")
	if len(blocks) != 1 {
		t.Fatalf("the README has %d blocks of Go, and this test runs just one", len(blocks))
	}
	WantText(t, runGo(t, "run", Place(t, []byte(blocks[0]), t.TempDir(), "main.go")), "the kernel has finished on ")
}

func TestManualsTestsPass(t *testing.T) {
	args, dir := []string{"test", "-v"}, t.TempDir()
	for i, block := range goBlocks(t, "docs/go.md") {
		if strings.HasPrefix(block, "package ") {
			args = append(args, Place(t, []byte(block), dir, fmt.Sprintf("block%d_test.go", i)))
		}
	}
	if len(args) == 2 {
		t.Fatal("docs/go.md shows no whole test")
	}
	WantText(t, runGo(t, args...), "--- PASS")
}

// anchorsOf returns those that GitHub gives a page's headings.
func anchorsOf(text string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return anchors
}

// isInNestedModule reports whether a path is one that a download of this module lacks.
func isInNestedModule(path string) bool {
	path = filepath.ToSlash(path)
	return strings.HasPrefix(path, "interop/") || strings.HasPrefix(path, "packaging/nri/")
}

func TestManualLinksResolve(t *testing.T) {
	_, err := os.Stat("interop")
	isDownload := err != nil
	pages := readPages(t, "*.md", "docs/*.md", "examples/*/README.md")
	for name, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := filepath.Join(filepath.Dir(name), cmp.Or(match[1], filepath.Base(name))), match[2]
			if isDownload && isInNestedModule(target) {
				continue
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchors := anchorsOf(pages[target]); anchor != "" && !slices.Contains(anchors, anchor) {
				t.Errorf("%s: %s has no anchor %q among %q", name, target, anchor, anchors)
			}
		}
	}
}

func TestManualPagesAreAllInTheREADME(t *testing.T) {
	readme := readText(t, "README.md")
	for name := range readPages(t, "docs/*.md") {
		if !strings.Contains(readme, "]("+filepath.ToSlash(name)+")") {
			t.Errorf("the README has no link to %s", name)
		}
	}
}

// Messages, comments and recipes name pages too, and no reader can follow one that has moved.
func TestManualPagesThatTheSourceNamesExist(t *testing.T) {
	page := regexp.MustCompile(`docs/[a-z]+\.md`)
	for _, root := range []string{".ci", "cmd", "ctx", "cuda", "examples", "flags", "internal", "packaging", "tests"} {
		Check(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			for _, named := range page.FindAllString(readText(t, name), -1) {
				if _, err := os.Stat(named); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
			return nil
		}))
	}
}

func TestManualIsShort(t *testing.T) {
	total, counts := 0, map[string]int{}
	for name, text := range readPages(t, "README.md", "docs/*.md") {
		counts[name] = len(strings.Fields(text))
		total += counts[name]
	}
	if total > maxManualWords {
		t.Errorf("the manual has %d words, which is over %d; move a topic into the code's documentation: %v", total, maxManualWords, counts)
	}
}
