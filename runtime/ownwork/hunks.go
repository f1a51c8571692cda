package ownwork

import (
	"slices"
	"sort"
	"strings"
)

// match says when a session counts as still having a hunk that it was given.
type match int

const (
	lenient match = iota // as closer, or it has changed those same lines
	closer               // its file is nearer to the one with the hunk than to the one without
	exact                // it has all of the hunk
)

// versions is the same part of a file without the hunks that were given, with them, and as the session has it now.
type versions [3][]string

// undecided stands in a base for lines that could not be compared. Guessing either way could delete or publish
// what the user wrote. No side has this line, so every merge from that base stops at a conflict instead.
const undecided = "(too many changes here to tell yours from the session's)\n"

// keptHunks returns without, plus those hunks of the way to with that now still has.
func keptHunks(without, with, now string, m match) string {
	file := versions{lines(without), lines(with), lines(now)}
	c := newComparer(len(file[0]) + len(file[1]) + len(file[2]))
	var kept []string
	// No hunk crosses a line that all three have once, and in the same order. So each stretch between
	// such lines can be judged alone, and the cost follows the size of the changes.
	for _, stretch := range file.cut(ascending(ascending(landmarks(file), 1), 2)) {
		kept = append(kept, c.keptInStretch(stretch, m)...)
	}
	return strings.Join(kept, "")
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// cut divides the versions before each of the places.
func (v versions) cut(places [][3]int) []versions {
	parts := make([]versions, 0, len(places)+1)
	var from [3]int
	for _, to := range append(places, [3]int{len(v[0]), len(v[1]), len(v[2])}) {
		parts = append(parts, versions{v[0][from[0]:to[0]], v[1][from[1]:to[1]], v[2][from[2]:to[2]]})
		from = to
	}
	return parts
}

// obvious returns what is kept, if that needs no comparing.
func (v versions) obvious() (kept []string, isObvious bool) {
	if slices.Equal(v[0], v[1]) || slices.Equal(v[0], v[2]) {
		return v[0], true
	}
	return v[1], slices.Equal(v[1], v[2])
}

func (c *comparer) keptInStretch(stretch versions, m match) (kept []string) {
	if known, isObvious := stretch.obvious(); isObvious {
		return known
	}
	for _, piece := range stretch.cut(c.unchanged(stretch)) {
		kept = append(kept, c.keptInPiece(piece, m)...)
	}
	switch {
	case !c.gaveUp():
		return kept
	case m == exact: // of changes that a session seldom has at all
		return stretch[0]
	}
	return []string{undecided}
}

// unchanged returns the places of the lines that nobody has touched. Repeated lines can be paired in several
// ways, so a line counts only if all three comparisons agree on it.
func (c *comparer) unchanged(v versions) (places [][3]int) {
	inWith := c.places(v[0], v[1])
	inNow := c.places(v[0], v[2])
	fromWithInNow := c.places(v[1], v[2])
	for i := range v[0] {
		if inWith[i] != gone && inNow[i] != gone && fromWithInNow[inWith[i]] == inNow[i] {
			places = append(places, [3]int{i, inWith[i], inNow[i]})
		}
	}
	return places
}

// keptInPiece judges each hunk on top of those that it has kept already, so that one line of the session's
// never vouches for two hunks. It goes backwards, which leaves the places of the remaining hunks as they are.
func (c *comparer) keptInPiece(piece versions, m match) []string {
	if known, isObvious := piece.obvious(); isObvious {
		return known
	}
	kept := piece[0]
	now := piece[2]
	unexplained := c.hunks(kept, now)
	for _, given := range slices.Backward(c.hunks(piece[0], piece[1])) {
		if c.gaveUp() {
			break
		}
		candidate := slices.Concat(kept[:given.start], given.added, kept[given.end:])
		remaining := c.hunks(candidate, now)
		gain := size(unexplained...) - size(remaining...)
		has := gain > 0
		switch m {
		case exact:
			has = gain >= size(given)
		case lenient:
			has = has || slices.ContainsFunc(unexplained, given.sameLines)
		}
		if has {
			kept = candidate
			unexplained = remaining
		}
	}
	return kept
}

// sameLines reports whether two hunks replace a line in common, or insert at the same place.
func (h hunk) sameLines(other hunk) bool {
	bothInsert := h.start == h.end && other.start == other.end
	return (other.start < h.end && h.start < other.end) || (bothInsert && h.start == other.start)
}

// landmarks returns where each version has the lines that all three have exactly once, in the order of the first.
func landmarks(file versions) (places [][3]int) {
	type occurrences struct{ count, place [3]int }
	seen := make(map[string]occurrences, len(file[0]))
	for v, version := range file {
		for i, line := range version {
			o := seen[line]
			o.count[v]++
			o.place[v] = i
			seen[line] = o
		}
	}
	for _, line := range file[0] {
		if o := seen[line]; o.count == [3]int{1, 1, 1} {
			places = append(places, o.place)
		}
	}
	return places
}

// ascending returns the longest run of places that also ascends in version v, which leaves out moved lines.
func ascending(places [][3]int, v int) [][3]int {
	var ends []int // for each length, the last place of the run that ends lowest
	previous := make([]int, len(places))
	for i, place := range places {
		length := sort.Search(len(ends), func(n int) bool { return places[ends[n]][v] > place[v] })
		if length > 0 {
			previous[i] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, i)
		}
		ends[length] = i
	}
	run := make([][3]int, len(ends))
	if len(ends) == 0 {
		return run
	}
	at := ends[len(ends)-1]
	for n := range slices.Backward(run) {
		run[n] = places[at]
		at = previous[at]
	}
	return run
}

// LosesLines reports whether a file, on its way from before to after, loses a line that is not committed.
func LosesLines(committed, before, after string) bool {
	safe := func(text string) map[string]int {
		count := map[string]int{}
		for line := range strings.Lines(text) {
			count[line]++
		}
		return count
	}
	inCommit := safe(committed)
	remaining := safe(after)
	for line, count := range safe(before) {
		if count > inCommit[line] && count > remaining[line] {
			return true
		}
	}
	return false
}
