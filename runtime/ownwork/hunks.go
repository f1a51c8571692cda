package ownwork

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// match says when a session counts as still having a hunk that it was given.
type match int

const (
	lenient match = iota // as closer, or it has changed those same lines
	closer               // its file is nearer to the one with the hunk than to the one without
	exact                // it has all of the hunk
)

// keptHunks returns without, plus those hunks of the way to with that now still has.
func keptHunks(without, with, now string, m match) string {
	var kept strings.Builder
	for _, stretch := range stretches([3][]string{lines(without), lines(with), lines(now)}) {
		for _, line := range keptLines(stretch[0], stretch[1], stretch[2], m) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func lines(text string) []string { return slices.Collect(strings.Lines(text)) }

func keptLines(without, with, now []string, m match) []string {
	switch {
	case slices.Equal(without, with) || slices.Equal(now, without):
		return without
	case slices.Equal(now, with):
		return with
	}
	sessions := lcs.DiffLines(without, now)
	far := distance(sessions)
	kept := slices.Clone(without)
	for _, hunk := range slices.Backward(lcs.DiffLines(without, with)) {
		added := with[hunk.ReplStart:hunk.ReplEnd]
		withHunk := slices.Concat(without[:hunk.Start], added, without[hunk.End:])
		gain := far - distance(lcs.DiffLines(withHunk, now))
		has := gain > 0
		switch m {
		case exact:
			has = gain >= distance([]lcs.Diff{hunk})
		case lenient:
			has = has || slices.ContainsFunc(sessions, func(other lcs.Diff) bool { return sameLines(hunk, other) })
		}
		if has {
			kept = slices.Replace(kept, hunk.Start, hunk.End, added...)
		}
	}
	return kept
}

// distance counts the lines that hunks remove and add.
func distance(hunks []lcs.Diff) (count int) {
	for _, hunk := range hunks {
		count += hunk.End - hunk.Start + hunk.ReplEnd - hunk.ReplStart
	}
	return count
}

// sameLines reports whether two hunks replace a line in common, or insert at the same place.
func sameLines(a, b lcs.Diff) bool {
	bothInsert := a.Start == a.End && b.Start == b.End
	return (b.Start < a.End && a.Start < b.End) || (bothInsert && a.Start == b.Start)
}

// stretches cuts three versions of a file at the lines that each has once, and in the same order. No hunk
// crosses such a line, so each stretch can be judged alone, and the cost follows the size of the changes.
func stretches(versions [3][]string) (all [][3][]string) {
	var from [3]int
	end := [3]int{len(versions[0]), len(versions[1]), len(versions[2])}
	for _, to := range append(ascending(ascending(landmarks(versions), 1), 2), end) {
		var stretch [3][]string
		for v := range versions {
			stretch[v] = versions[v][from[v]:to[v]]
		}
		all = append(all, stretch)
		from = to
	}
	return all
}

// landmarks returns where each version has the lines that all three have exactly once, in the order of the first.
func landmarks(versions [3][]string) (places [][3]int) {
	type occurrences struct{ count, place [3]int }
	seen := make(map[string]occurrences, len(versions[0]))
	for v, version := range versions {
		for i, line := range version {
			o := seen[line]
			o.count[v]++
			o.place[v] = i
			seen[line] = o
		}
	}
	for _, line := range versions[0] {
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
