package ownwork

import "slices"

// hunk replaces the lines from start up to end with others.
type hunk struct {
	start, end int
	added      []string
}

// size counts the lines that hunks remove and add.
func size(hunks ...hunk) (count int) {
	for _, h := range hunks {
		count += h.end - h.start + len(h.added)
	}
	return count
}

// comparer finds shortest ways from one list of lines to another, within a budget. The usual libraries
// answer a hard case with one large hunk, which would pass lines that were dropped for lines that were kept.
// This one gives the exact answer, or says that it has none.
type comparer struct {
	// budget is how many more steps it may take. Once that is negative, its answers mean nothing.
	budget int
}

// newComparer returns a comparer whose work is bounded by the number of lines that it is for.
func newComparer(lines int) *comparer { return &comparer{budget: 30_000_000 + 100*lines} }

func (c *comparer) gaveUp() bool { return c.budget < 0 }

// gone is the place of a line that the other version does not have.
const gone = -1

// hunks returns the changes from a to b, in order.
func (c *comparer) hunks(a, b []string) (all []hunk) {
	var nextA, nextB int
	for inA, inB := range append(c.places(a, b), len(b)) {
		if inB == gone {
			continue
		}
		if inA > nextA || inB > nextB {
			all = append(all, hunk{nextA, inA, b[nextB:inB]})
		}
		nextA = inA + 1
		nextB = inB + 1
	}
	return all
}

// places returns where b has each line of a, or gone.
func (c *comparer) places(a, b []string) []int {
	places := slices.Repeat([]int{gone}, len(a))
	const stepsToIndexALine = 10
	c.budget -= stepsToIndexALine * (len(a) + len(b))
	if c.gaveUp() {
		return places
	}
	sharedA := sharedWith(a, b)
	sharedB := sharedWith(b, a)
	if isRewrite := 2*(len(sharedA)+len(sharedB)) < len(a)+len(b); !isRewrite {
		return c.align(a, b)
	}
	// Lines that only one side has can never match, and searching through many of them is what costs.
	for inA, inB := range c.align(pick(a, sharedA), pick(b, sharedB)) {
		if inB != gone {
			places[sharedA[inA]] = sharedB[inB]
		}
	}
	return places
}

// sharedWith returns the positions of the lines that other has too.
func sharedWith(lines, other []string) (positions []int) {
	inOther := map[string]bool{}
	for _, line := range other {
		inOther[line] = true
	}
	for i, line := range lines {
		if inOther[line] {
			positions = append(positions, i)
		}
	}
	return positions
}

func pick(lines []string, positions []int) (picked []string) {
	for _, i := range positions {
		picked = append(picked, lines[i])
	}
	return picked
}

// align is places by Myers's algorithm ("An O(ND) Difference Algorithm and Its Variations").
func (c *comparer) align(a, b []string) []int {
	places := slices.Repeat([]int{gone}, len(a))
	if len(a) == 0 || len(b) == 0 {
		return places
	}
	found := c.search(a, b)
	if c.gaveUp() {
		return places
	}
	edits := len(found) - 1
	removed := (edits + len(a) - len(b)) / 2
	for edits >= 0 {
		start, byRemoval := found.start(edits, removed)
		// Among repeated lines many ways are as short. One that replaces a line is what a person did.
		byReplacement := removed > 0 && removed < edits && found[edits-2][removed-1]+1 >= start
		if byReplacement {
			start = found[edits-2][removed-1] + 1
		}
		for i := start; i < found[edits][removed]; i++ {
			places[i] = i + edits - 2*removed
		}
		if byReplacement {
			edits--
		}
		if byReplacement || byRemoval {
			removed--
		}
		edits--
	}
	return places
}

// reach says how many lines of a can be passed with a number of edits (the first index), of which some
// are removals (the second) and the rest additions.
type reach [][]int

// start returns how far the best way has come with its last edit, and whether that edit is a removal.
func (r reach) start(edits, removed int) (passed int, byRemoval bool) {
	switch {
	case edits == 0:
		return 0, false
	case removed == edits || (removed > 0 && r[edits-1][removed-1] >= r[edits-1][removed]):
		return r[edits-1][removed-1] + 1, true
	}
	return r[edits-1][removed], false
}

// search allows one more edit at a time, until a way leads to the end of both lists.
func (c *comparer) search(a, b []string) (found reach) {
	const mostEdits = 4000 // memory grows with the square of this
	for edits := 0; edits <= mostEdits && !c.gaveUp(); edits++ {
		found = append(found, make([]int, edits+1))
		for removed := range edits + 1 {
			inA, _ := found.start(edits, removed)
			inB := inA + edits - 2*removed
			c.budget--
			for inA < len(a) && inB < len(b) && a[inA] == b[inB] {
				inA++
				inB++
				c.budget--
			}
			found[edits][removed] = inA
			if inA == len(a) && inB == len(b) {
				return found
			}
		}
	}
	c.budget = -1
	return nil
}
