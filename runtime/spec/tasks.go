package spec

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Task is one checkbox of tasks.md.
type Task struct {
	ID    string `json:"id"`
	Title string `json:"title"` // the rest of its line, without links
	Done  bool   `json:"done"`
	Line  int    `json:"line"`
	// Links are the requirement names of its `_(Req: One; Two)_`, as written.
	Links []string `json:"-"`
	// Text is the rest of its line, and the indented or wrapped lines that follow.
	Text string `json:"-"`
	// Repeat counts the earlier tasks that have the same ID.
	Repeat int `json:"-"`

	mark, markEnd int
}

// ParseTasks reads tasks.md.
func ParseTasks(text string) (tasks []Task) {
	var body []string
	finish := func() {
		if body != nil {
			task := &tasks[len(tasks)-1]
			task.Text = strings.TrimSpace(strings.Join(body, "\n"))
			task.Links = links(task.Text)
		}
		body = nil
	}
	repeats := map[string]int{}
	for l := range lines(text) {
		if task, rest, ok := checkbox(l); ok {
			finish()
			task.Repeat = repeats[task.ID]
			repeats[task.ID]++
			tasks = append(tasks, task)
			body = []string{rest}
			continue
		}
		level, _ := l.heading()
		_, listed := listItem(l.text)
		switch {
		case body == nil:
		case spaced(l.text) || l.blank() || (level == 0 && !listed && !l.fenced && body[len(body)-1] != ""):
			body = append(body, strings.TrimRight(l.text, " \t"))
		default:
			finish()
		}
	}
	finish()
	return tasks
}

func checkbox(l line) (task Task, rest string, ok bool) {
	item, listed := listItem(l.text)
	number := ""
	numbered := false
	if !listed {
		number, item, numbered = numberedItem(item)
	}
	inside, opens := strings.CutPrefix(item, "[")
	mark, size := utf8.DecodeRuneInString(inside)
	rest, closes := strings.CutPrefix(inside[size:], "]")
	words := strings.Fields(rest)
	isItem := !l.fenced && (listed || numbered)
	hasBox := opens && closes && spaced(rest)
	if !isItem || !hasBox || len(words) == 0 {
		return task, "", false
	}
	id := cmp.Or(number, words[0])
	// In a list without numbers the first word serves as the id, but is still part of the sentence.
	rest = strings.TrimSpace(rest)
	if !numbered && strings.ContainsFunc(id, unicode.IsDigit) {
		rest = strings.TrimSpace(rest[len(id):])
		id = strings.Trim(id, "*")
	}
	title, _, _ := strings.Cut(rest, "(Req:")
	at := l.start + len(l.text) - len(inside)
	return Task{
		ID:      id,
		Title:   strings.TrimSpace(strings.TrimRight(title, " _*")),
		Done:    mark == 'x' || mark == 'X',
		Line:    l.number,
		mark:    at,
		markEnd: at + size,
	}, rest, true
}

// links reads every "(Req: One; Two)". Names may hold parentheses, and be wrapped.
func links(text string) (names []string) {
	for _, rest := range strings.Split(text, "(Req:")[1:] {
		depth := 1
		end := strings.IndexFunc(rest, func(r rune) bool {
			switch r {
			case '(':
				depth++
			case ')':
				depth--
			}
			return depth == 0
		})
		for name := range strings.SplitSeq(rest[:max(end, 0)], ";") {
			name = strings.Join(strings.Fields(name), " ")
			if name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

// Tick marks as done the tasks of text that done picks, and changes no other byte.
func Tick(text string, done func(Task) bool) string {
	var b strings.Builder
	at := 0
	for _, task := range ParseTasks(text) {
		if !task.Done && done(task) {
			b.WriteString(text[at:task.mark] + "x")
			at = task.markEnd
		}
	}
	return b.String() + text[at:]
}

// MergeTicks ticks in text the tasks that are ticked in after and were not in before. A task is known
// by its title, since a plan may be renumbered; its id counts only where several have that title.
func MergeTicks(text, before, after string) string {
	earlier := ParseTasks(before)
	later := ParseTasks(after)
	shared := map[string]bool{"": true}
	for _, version := range [][]Task{ParseTasks(text), earlier, later} {
		seen := map[string]bool{}
		for _, task := range version {
			title := Loose(task.Title)
			shared[title] = shared[title] || seen[title]
			seen[title] = true
		}
	}
	type identity struct {
		title, id string
		repeat    int
	}
	identify := func(task Task) identity {
		title := Loose(task.Title)
		if shared[title] {
			return identity{title, task.ID, task.Repeat}
		}
		return identity{title: title}
	}
	done := map[identity]bool{}
	for _, task := range later {
		done[identify(task)] = task.Done
	}
	for _, task := range earlier {
		if task.Done {
			delete(done, identify(task))
		}
	}
	return Tick(text, func(task Task) bool { return done[identify(task)] })
}

// Ref names a requirement within a project.
type Ref struct {
	Capability string `json:"capability"`
	Name       string `json:"requirement"`
}

// Trailer is the value of a Meltemi-Req trailer.
func (r Ref) Trailer() string { return r.Capability + "/" + Slug(r.Name) }

// Finder resolves the names that people write, which are often shortened.
type Finder struct {
	refs  []Ref
	slugs []string
	exact map[string][]Ref
}

// NewFinder searches refs.
func NewFinder(refs []Ref) *Finder {
	f := &Finder{exact: map[string][]Ref{}}
	for _, ref := range refs {
		slug := Slug(ref.Name)
		if !slices.Contains(f.exact[slug], ref) {
			f.refs = append(f.refs, ref)
			f.slugs = append(f.slugs, slug)
			qualified := Slug(ref.Capability) + "-" + slug
			f.exact[slug] = append(f.exact[slug], ref)
			f.exact[qualified] = append(f.exact[qualified], ref)
		}
	}
	return f
}

// Find returns the best matches for "Name" or "capability/Name": those equal to it but for case,
// accents and punctuation, or else those that start with it, or else those that hold its words.
func (f *Finder) Find(name string) []Ref {
	wanted := Slug(name)
	if wanted == "" || f.exact[wanted] != nil {
		return f.exact[wanted]
	}
	var starting, holding []Ref
	for i, slug := range f.slugs {
		if strings.HasPrefix(slug, wanted) {
			starting = append(starting, f.refs[i])
		} else if strings.Contains(slug, wanted) && strings.Contains(slug+"-", "-"+wanted+"-") {
			holding = append(holding, f.refs[i])
		}
	}
	if starting != nil {
		return starting
	}
	return holding
}

// TaskTrailer starts the line of a commit message that names its change and task.
const TaskTrailer = "Meltemi-Task: "

// CommitMessage is the message of the commit that completes a task.
func CommitMessage(change string, task Task, requirements []Ref) string {
	const longestTitle = 72
	title := strings.Join(strings.Fields(task.Title), " ")
	body := ""
	if letters := []rune(title); len(letters) > longestTitle {
		body = title + "\n\n"
		title = strings.TrimSpace(string(letters[:longestTitle-1])) + "…"
	}
	if strings.HasPrefix(strings.ToLower(body), "co-authored-by") {
		body = ""
	}
	if title == "" || title[0] == '#' { // git may take such a line for a comment
		title = strings.TrimSpace("Task " + task.ID + " " + title)
	}
	message := title + "\n\n" + body + "(" + change + " " + task.ID + ")\n\n" + TaskTrailer +
		change + "/" + task.ID + "\n"
	for _, ref := range requirements {
		if trailer := "Meltemi-Req: " + ref.Trailer() + "\n"; !strings.Contains(message, trailer) {
			message += trailer
		}
	}
	return message
}
