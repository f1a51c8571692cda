package repl

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"meltemi/commands/view"
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	if m.pressInMenu(name) || m.pressInRecall(key) {
		return nil
	}
	switch name {
	case "enter", "ctrl+j": // a line typed ahead of the shell ends in the latter
		if strings.HasSuffix(m.editor.beforeCursor(), `\`) {
			m.editor.replace(`\`, "\n")
		} else {
			m.submit()
		}
	case "ctrl+c":
		return m.interrupt()
	case "ctrl+d":
		if m.editor.empty() {
			m.endOfInput()
		} else {
			m.editor.update(key)
		}
	case "tab":
		return m.complete()
	case "ctrl+g":
		return m.openEditor()
	case "ctrl+l":
		return tea.ClearScreen
	case "ctrl+z":
		m.hidden = true
		return tea.Suspend
	default:
		m.editor.update(key)
	}
	return nil
}

func (m *model) submit() {
	text := m.editor.text()
	prompt := m.prompt()
	isAnswer := m.answering
	if word, _ := cutWord(text); isAnswer && strings.HasPrefix(word, "/") && m.shell.free() {
		isAnswer = !isVerb(m.shell.base, word[1:])
	}
	if isAnswer {
		prompt = m.question.text + " "
	}
	echo := view.Clean(m.editor.shown()).Indent(view.Styled(strings.Repeat(" ", prompt.Width())))[prompt.Width():]
	m.shell.printer.echo(m.shell.plain(prompt + echo + "\n"))
	switch {
	case isAnswer:
		m.question.answer <- strings.TrimSpace(text)
		m.question = nil
		m.answering = false
	case m.enqueue(line{text: text, begun: m.begun}):
		m.history.add(text)
	default:
		return
	}
	m.editor.set("")
}

// enqueue fails only when a thousand lines already wait; the line then stays in the editor.
func (m *model) enqueue(next line) bool {
	select {
	case m.shell.lines <- next:
		return true
	default:
		return false
	}
}

func (m *model) decline() {
	m.shell.printer.echo(m.shell.plain(m.question.text + "\n"))
	close(m.question.answer)
	m.question = nil
	m.answering = false
}

func (m *model) interrupt() tea.Cmd {
	switch {
	case !m.editor.empty():
		m.editor.set("")
	case m.answering:
		m.decline()
	default:
		return func() tea.Msg {
			m.shell.interrupt()
			return nil
		}
	}
	return nil
}

func (m *model) endOfInput() {
	if m.answering {
		m.decline()
	} else {
		m.enqueue(line{endOfInput: true})
	}
}

// complete looks for completions off the event loop, since that reads files.
func (m *model) complete() tea.Cmd {
	if m.answering {
		return nil
	}
	typed := m.editor.beforeCursor()
	find := func() tea.Msg {
		word, items := m.shell.complete(m.shell.base, typed)
		return completedMsg{typed, word, items}
	}
	// Keys that follow a Tab at once, from a fast typist, must land after what it inserts.
	found := make(chan tea.Msg, 1)
	go func() { found <- find() }()
	select {
	case msg := <-found:
		m.Update(msg)
		return nil
	case <-time.After(100 * time.Millisecond):
		return func() tea.Msg { return <-found }
	}
}

func (m *model) offer(msg completedMsg) {
	if len(msg.items) == 0 || msg.typed != m.editor.beforeCursor() {
		return
	}
	text := commonPrefix(msg.items)
	switch {
	case len(msg.items) > 1:
		if len(text) < len(msg.word) {
			text = msg.word
		}
		m.menu = &menu{items: msg.items, chosen: -1, inserted: text}
	case !strings.HasSuffix(text, "/"):
		text += " "
	}
	m.editor.replace(msg.word, text)
}

// pressInMenu reports whether the menu took the key. Any key it does not take closes it.
func (m *model) pressInMenu(name string) bool {
	menu := m.menu
	if menu == nil {
		return false
	}
	switch name {
	case "tab", "down", "ctrl+n":
		menu.chosen = (menu.chosen + 1) % len(menu.items)
	case "shift+tab", "up", "ctrl+p":
		menu.chosen = (max(menu.chosen, 0) + len(menu.items) - 1) % len(menu.items)
	default:
		m.menu = nil
		accepted := name == "enter" && menu.chosen >= 0
		if accepted && !strings.HasSuffix(menu.inserted, "/") {
			m.editor.insert(" ")
		}
		return accepted || name == "esc"
	}
	m.editor.replace(menu.inserted, menu.items[menu.chosen].Word)
	menu.inserted = menu.items[menu.chosen].Word
	return true
}

// recall is a walk through the history: by prefix with the arrows, or by any part with Ctrl-R.
type recall struct {
	searching bool
	query     string
	draft     string // the line as it was
	matches   []string
	at        int // -1 is the draft
}

// pressInRecall reports whether the history took the key. Any key it does not take keeps the entry shown.
func (m *model) pressInRecall(key tea.KeyPressMsg) bool {
	name := key.String()
	r := m.recall
	older := name == "up" || name == "ctrl+p"
	newer := name == "down" || name == "ctrl+n"
	switch {
	case m.answering:
		return false
	case name == "ctrl+r" && (r == nil || !r.searching):
		m.recall = &recall{
			searching: true,
			draft:     m.editor.text(),
			at:        -1,
			matches:   m.history.matching(func(string) bool { return true }),
		}
	case r == nil && older && m.editor.onFirstRow():
		draft := m.editor.text()
		m.recall = &recall{draft: draft, at: -1, matches: m.history.matching(func(e string) bool {
			return e != draft && strings.HasPrefix(e, draft)
		})}
		m.step(1)
	case r == nil:
		return false
	case older || name == "ctrl+r":
		m.step(1)
	case newer:
		m.step(-1)
	case r.searching && key.Text != "":
		m.search(r.query + key.Text)
	case r.searching && name == "backspace":
		query := []rune(r.query)
		m.search(string(query[:max(0, len(query)-1)]))
	case r.searching && (name == "ctrl+c" || name == "ctrl+g"):
		m.editor.set(r.draft)
		m.recall = nil
	default:
		m.recall = nil
		return name == "esc"
	}
	return true
}

func (m *model) search(query string) {
	r := m.recall
	r.query = query
	r.at = -1
	r.matches = m.history.matching(func(entry string) bool {
		return strings.Contains(strings.ToLower(entry), strings.ToLower(query))
	})
	m.step(1)
}

func (m *model) step(by int) {
	r := m.recall
	r.at = min(max(r.at+by, -1), len(r.matches)-1)
	if r.at >= 0 {
		m.editor.set(r.matches[r.at])
	} else {
		m.editor.set(r.draft)
	}
}
