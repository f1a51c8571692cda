package repl

import (
	"os/exec"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"meltemi/commands"
	"meltemi/commands/view"
)

type (
	redrawMsg struct{}
	tickMsg   struct{}
	leaveMsg  struct{}
	backMsg   struct{ text *string } // from another program, perhaps with a new line
	execMsg   struct {
		cmd    *exec.Cmd
		exited chan<- error
	}
	completedMsg struct {
		typed, word string
		items       []commands.Completion
	}
)

// question is asked in place of the prompt. Its channel is closed if the person declines.
type question struct {
	text   view.Styled
	answer chan string
}

// model is the live view: the board, the editor, and a menu under it.
type model struct {
	shell   *live
	editor  *editor
	history *history

	begun    time.Time // the first key of this line
	menu     *menu
	recall   *recall
	question *question
	// answering is set once the line is the answer. A line begun before the question never is.
	answering bool
	ticking   bool
	hidden    bool // another program has the terminal, or the shell is leaving
	frame     tea.View
}

func newModel(shell *live, history *history) *model {
	m := &model{shell: shell, editor: newEditor(), history: history}
	m.draw()
	return m
}

func (*model) Init() tea.Cmd    { return nil }
func (m *model) View() tea.View { return m.frame }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		m.touch()
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.touch()
		m.menu = nil
		m.recall = nil
		m.editor.paste(msg.Content)
	case tea.WindowSizeMsg:
		m.shell.printer.resize(msg.Width, msg.Height)
	case completedMsg:
		m.offer(msg)
	case *question:
		if m.answering {
			m.editor.set("")
		}
		m.question = msg
		m.answering = false
	case execMsg:
		cmd = m.handOver(msg.cmd, func(err error) *string {
			msg.exited <- err
			return nil
		})
	case backMsg:
		m.hidden = false
		if msg.text != nil {
			m.editor.set(*msg.text)
		}
	case tea.ResumeMsg:
		m.hidden = false
	case leaveMsg:
		m.hidden = true
		cmd = tea.Quit
	case tickMsg:
		m.ticking = false
	case redrawMsg:
	default:
		return m, nil // printing changes nothing in the view
	}
	m.answering = m.question != nil && (m.answering || m.editor.empty())
	if moving := m.draw(); moving && !m.ticking { // an idle shell has no timer
		m.ticking = true
		cmd = tea.Batch(cmd, tea.Tick(spinnerStep, func(time.Time) tea.Msg { return tickMsg{} }))
	}
	return m, cmd
}

// touch notes when a line is begun.
func (m *model) touch() {
	if m.editor.empty() && m.recall == nil {
		m.begun = time.Now()
	}
}

// handOver gives the terminal to cmd. then may return a new text for the editor.
func (m *model) handOver(cmd *exec.Cmd, then func(error) *string) tea.Cmd {
	m.hidden = true
	return tea.Exec(guest{cmd}, func(err error) tea.Msg { return backMsg{then(err)} })
}

func (m *model) prompt() view.Styled {
	name := "meltemi"
	if session := m.shell.attachedTo(); session != nil {
		name = session.Name
	}
	switch {
	case m.answering:
		return view.Yellow(view.Bold("> "))
	case m.recall != nil && m.recall.searching:
		label := "search"
		if len(m.recall.matches) == 0 {
			label = "no match for"
		}
		return view.Dim(view.Sprintf("%s %s: ", label, view.Bold(view.Text(m.recall.query).Fit(20))))
	}
	return view.Cyan(view.Bold(view.Text(name).Fit(24)+">")) + " "
}

// draw lays the view out within its half of the terminal, and reports whether it changes with time.
func (m *model) draw() (moving bool) {
	if m.hidden {
		m.frame = tea.NewView("")
		return false
	}
	width := m.shell.printer.columns()
	room := m.shell.printer.viewRows()
	m.editor.lay(m.prompt(), width, max(1, room-2))
	input := strings.Split(m.editor.area.View(), "\n")
	room -= len(input)
	var asked, below []view.Styled
	if m.question != nil {
		text := view.Yellow(m.question.text)
		if !m.answering {
			text += view.Dim("  (send or clear your line to answer)")
		} else if m.shell.free() {
			text += view.Dim("  (or /VERB, to look first)")
		}
		for row := range strings.SplitSeq(string(text.Wrap(width)), "\n") {
			asked = append(asked, view.Styled(row))
		}
		asked = asked[max(0, len(asked)-max(room, 1)):]
	} else if m.menu != nil {
		below = m.menu.rows(max(1, room-2))
	}
	prefix := m.shell.verbPrefix()
	if m.answering {
		prefix = "/"
	}
	above, moving := m.shell.board.draw(room-len(asked)-len(below), width, prefix)
	above = append(above, asked...)

	var frame strings.Builder
	for _, row := range above {
		frame.WriteString(string(row.Fit(width)) + "\n")
	}
	for i, row := range input {
		input[i] = strings.TrimRight(row, " ") // padding would wrap when the terminal narrows
	}
	frame.WriteString(strings.Join(input, "\n"))
	for _, row := range below {
		frame.WriteString("\n" + string(row.Fit(width-1)))
	}
	m.frame = tea.NewView(m.shell.plain(view.Styled(frame.String())))
	m.frame.Cursor = m.editor.area.Cursor()
	if m.frame.Cursor != nil {
		m.frame.Cursor.Y += len(above)
	}
	return moving
}

func (l *live) plain(text view.Styled) string {
	if l.color {
		return string(text)
	}
	return text.Plain()
}
