package repl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"meltemi/commands/view"
	"meltemi/internal/prose"
	"meltemi/sessions"
)

// board is what the live view shows above the prompt. Any goroutine may change it, and none waits for the screen.
type board struct {
	changed chan struct{}
	root    string // the shell's project; sessions and requests of any other say where they are from

	mu       sync.Mutex
	sessions map[string]*row
	requests map[int]*shownRequest
	jobs     []*job
	focus    string      // the id of the session that streams in full
	partial  view.Styled // its unfinished line
}

type row struct {
	sessions.Summary
	since     time.Time // of the turn
	elsewhere bool      // another process owns it
}

type shownRequest struct {
	*sessions.Request
	at time.Time // when it reached the screen; zero until then
}

// job is a line that runs while the prompt is free.
type job struct {
	name   string
	since  time.Time
	cancel context.CancelFunc
}

func newBoard(root string) *board {
	return &board{
		changed:  make(chan struct{}, 1),
		root:     root,
		sessions: map[string]*row{},
		requests: map[int]*shownRequest{},
	}
}

// edit changes the board and has it redrawn.
func (b *board) edit(change func()) {
	b.mu.Lock()
	change()
	b.mu.Unlock()
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// put updates a session's row, and reports whether this is the first update since the session started or
// resumed.
func (b *board) put(s sessions.Summary, elsewhere bool) (isNew bool) {
	b.edit(func() {
		old := b.sessions[s.Session]
		isNew = s.State.Live() && (old == nil || old.elsewhere != elsewhere)
		switch {
		case !s.State.Live():
			delete(b.sessions, s.Session)
			b.dropRequests(s.Session)
		case isNew || old.Turns != s.Turns || old.State == sessions.Idle:
			b.sessions[s.Session] = &row{s, time.Now(), elsewhere}
		default:
			old.Summary = s
		}
	})
	return isNew
}

// keepRequests removes from the tray the session's requests that no longer wait. It returns the waiting ones
// that are not in the tray yet.
func (b *board) keepRequests(session string, waiting []sessions.Request) (missing []sessions.Request) {
	b.edit(func() {
		maps.DeleteFunc(b.requests, func(id int, shown *shownRequest) bool {
			waits := slices.ContainsFunc(waiting, func(r sessions.Request) bool { return r.ID == id })
			return shown.Session == session && !waits
		})
		for _, r := range waiting {
			if b.requests[r.ID] == nil {
				missing = append(missing, r)
			}
		}
	})
	return missing
}

// dropIfElsewhere removes the row of another process's session, which is no longer followed.
func (b *board) dropIfElsewhere(id string) {
	b.edit(func() {
		if r := b.sessions[id]; r != nil && r.elsewhere {
			delete(b.sessions, id)
		}
	})
}

// dropRequests takes a session's requests out of the tray. It is called within edit.
func (b *board) dropRequests(session string) {
	maps.DeleteFunc(b.requests, func(_ int, r *shownRequest) bool { return r.Session == session })
}

func (b *board) focused() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.focus
}

func (r *row) busy() bool { return r.State != sessions.Idle }

// working lists the turns and jobs of this shell that leaving would cut short.
func (b *board) working() (names []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.sorted() {
		onlyStarting := r.State == sessions.Starting && r.Queued == 0
		if !r.elsewhere && r.busy() && !onlyStarting {
			names = append(names, r.Name)
		}
	}
	for _, j := range b.jobs {
		names = append(names, j.name)
	}
	return names
}

func (b *board) sorted() []*row {
	return slices.SortedFunc(maps.Values(b.sessions), func(x, y *row) int {
		return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.Name, y.Name))
	})
}

const spinnerStep = 120 * time.Millisecond

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// draw returns at most the given number of rows, and whether they change with time alone. Verbs are typed after prefix.
func (b *board) draw(most, width int, prefix string) (rows []view.Styled, moving bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	spin := view.Cyan(string(spinner[int(time.Now().UnixMilli()/spinnerStep.Milliseconds())%len(spinner)]))
	for _, id := range slices.Sorted(maps.Keys(b.requests)) {
		if r := b.requests[id]; !r.at.IsZero() {
			keys := "  " + view.HowToAnswer(r.Request, prefix)
			title := strings.TrimPrefix(r.Title, sessions.QuestionTitle)
			asker := view.Join(" ", view.Bold(r.Name), b.whereFrom(r.Project))
			asks := view.Sprintf("%s %s: %s",
				view.Yellow(view.Bold("? "+strconv.Itoa(id))), asker,
				view.Visible(title[:min(len(title), 4*width)]))
			rows = append(rows, asks.Fit(max(width-1-keys.Width(), 20))+keys)
		}
	}
	rows = limited(rows, max(1, most/2), " requests; `pending` shows them")
	for _, j := range b.jobs {
		rows = append(rows, view.Sprintf("%s %s  %s", spin, j.name, view.Dim(elapsed(j.since))))
		moving = true
	}

	all := b.sorted()
	if room := most - len(rows); len(all) > room { // those in view or at work keep their rows
		rank := func(r *row) int {
			return slices.Index([]bool{r.Session == b.focus, r.State == sessions.Waiting, r.busy(), true}, true)
		}
		slices.SortStableFunc(all, func(x, y *row) int { return rank(x) - rank(y) })
	}
	nameWidth := 0
	for _, r := range all[:min(len(all), most)] {
		nameWidth = max(nameWidth, view.Text(r.Name).Width())
	}
	for i, r := range all {
		var line view.Styled
		if i < most {
			line = r.draw(spin, nameWidth, r.Session == b.focus, b.whereFrom(r.Project))
		}
		rows = append(rows, line)
		moving = moving || r.State == sessions.Running || r.State == sessions.Starting
	}
	rows = limited(rows, most, "; `sessions` lists them")
	if room := most - len(rows); b.partial != "" {
		tail := strings.Split(string(b.partial.Wrap(width)), "\n")
		for _, line := range slices.Backward(tail[max(0, len(tail)-max(room, 1)):]) {
			rows = slices.Insert(rows, 0, view.Styled(line))
		}
	}
	return rows[:min(len(rows), most)], moving
}

// whereFrom names a project, unless it is the shell's. A long path keeps its end, which tells projects apart.
func (b *board) whereFrom(project string) view.Styled {
	if project == "" || project == b.root {
		return ""
	}
	const longest = 24
	path := []rune(view.ShortPath(project))
	if len(path) > longest {
		path = append([]rune("…"), path[len(path)-longest+1:]...)
	}
	return "in " + view.Visible(string(path))
}

func limited(rows []view.Styled, most int, rest string) []view.Styled {
	if len(rows) <= most || most < 2 {
		return rows[:min(len(rows), max(most, 0))]
	}
	return append(rows[:most-1], view.Dim(fmt.Sprintf("  and %d more%s", len(rows)-most+1, rest)))
}

func (r *row) draw(spin view.Styled, nameWidth int, inView bool, whereFrom view.Styled) view.Styled {
	mark := view.Green("●")
	state := view.State(r.Summary)
	switch r.State {
	case sessions.Waiting:
		mark = view.Yellow("●")
	case sessions.Running, sessions.Starting:
		mark = spin
		state = state + " " + view.Dim(elapsed(r.since))
	}
	name := view.Text(r.Name)
	pad := strings.Repeat(" ", max(0, nameWidth-name.Width()))
	if inView {
		name = view.Bold(name)
	}
	facts := []view.Styled{
		whereFrom,
		view.Text(r.Agent),
		view.Join(" ", view.Text(r.Model), view.Text(r.Effort)),
		view.Text(view.Cost(r.Cost)),
		view.Sandbox(r.Summary),
	}
	if r.Queued > 0 {
		facts = append(facts, view.Sprintf("%d queued", r.Queued))
	}
	if len(r.Pending) > 0 {
		facts = append(facts, view.Text(prose.Count(len(r.Pending), "request")))
	}
	if r.elsewhere {
		facts = append(facts, "elsewhere")
	}
	state += view.Styled(strings.Repeat(" ", max(0, 11-state.Width())))
	return view.Sprintf("%s %s%s  %s  %s", mark, name, pad, state, view.Dim(view.Join(" · ", facts...)))
}

func elapsed(since time.Time) string {
	seconds := time.Since(since).Seconds()
	if seconds < 10 {
		return strconv.Itoa(int(seconds)) + "s"
	}
	return prose.Seconds(seconds)
}
