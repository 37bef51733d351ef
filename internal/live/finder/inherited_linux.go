package finder

import (
	"cmp"
	"slices"
)

// This file tells the process that made a page from those that only hold it. A child of fork has its
// parent's page until it first runs, and keeps it if it was made without libc's fork handlers.

// seenPages holds the inodes of pages.
type seenPages map[uint64]bool

// add marks a process's page as inherited if an earlier process had it. So a parent must come before its children.
func (seen seenPages) add(p *Process) {
	if p.Page != nil {
		p.inherited, seen[p.Page.Inode] = seen[p.Page.Inode], true
	}
}

// markInherited gives each page to the oldest process that holds it.
func markInherited(entries ...[]*Entry) {
	all, seen := slices.Concat(entries...), seenPages{}
	slices.SortFunc(all, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Stat.Started, b.Stat.Started), cmp.Compare(a.Process.PID, b.Process.PID))
	})
	for _, e := range all {
		seen.add(e.Process)
	}
}

// OwnsPage says whether the process has a page, and made it itself.
func (p *Process) OwnsPage() bool { return p.Page != nil && !p.inherited }
