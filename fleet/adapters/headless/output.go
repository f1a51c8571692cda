package headless

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"meltemi/internal/rpc"
)

// output reads what one run of the command prints. A line that is a JSON object with a type is an
// event; all else is the answer.
type output struct {
	say func(text string) // a piece of the answer
	log func(line string) // an event that means nothing to Meltemi

	failures []string
	tokens   *tokens
	cost     *float64

	held     []byte // the start of a line that may be an event, or of a character
	midText  bool   // the start of this line has been said
	openLine bool   // what has been said does not end a line
}

type tokens struct{ input, output int64 }

// Write says plain text as it comes, and holds back only what may turn out to be an event.
func (o *output) Write(p []byte) (int, error) {
	var text []byte
	for piece := range bytes.Lines(p) {
		o.held = append(o.held, piece...)
		ended := piece[len(piece)-1] == '\n'
		mayBeEvent := !o.midText && o.held[0] == '{'
		switch {
		case mayBeEvent && len(o.held) > rpc.MaxLine:
			return 0, rpc.ErrLineTooLong
		case mayBeEvent && !ended:
		case mayBeEvent && isEvent(o.held):
			o.text(string(text))
			o.event(string(bytes.TrimSpace(o.held)))
			text = text[:0]
			o.held = o.held[:0]
		default:
			whole := wholeCharacters(o.held)
			text = append(text, o.held[:whole]...)
			o.held = append(o.held[:0], o.held[whole:]...)
			o.midText = !ended
		}
	}
	o.text(string(text))
	return len(p), nil
}

// read takes all of r.
func (o *output) read(r io.Reader) error {
	_, err := io.Copy(o, r)
	switch {
	case errors.Is(err, rpc.ErrLineTooLong):
	case !o.midText && isEvent(o.held):
		o.event(string(bytes.TrimSpace(o.held)))
	default:
		o.text(string(o.held))
	}
	return err
}

func isEvent(line []byte) bool {
	return bytes.HasPrefix(line, []byte("{")) && gjson.ValidBytes(line) &&
		gjson.GetBytes(line, "type").Type == gjson.String
}

// wholeCharacters is the length of text without a character that is cut off at its end.
func wholeCharacters(text []byte) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

func (o *output) text(text string) {
	if text != "" {
		o.openLine = !strings.HasSuffix(text, "\n")
		o.say(text)
	}
}

func (o *output) event(line string) {
	event := gjson.Parse(line)
	o.count(event)
	words := cmp.Or(event.Get("text").Str, event.Get("content").Str, event.Get("message").Str)
	kind := event.Get("type").Str
	role := event.Get("role").Str
	switch {
	case kind == "error":
		o.failures = append(o.failures, cmp.Or(words, event.Get("error").Str, event.Get("error.message").Str, line))
	case (kind != "text" && kind != "message") || words == "" || (role != "" && role != "assistant"):
		o.log(line)
	case kind == "message" && o.openLine && !event.Get("delta").Bool():
		o.text("\n" + words)
	default:
		o.text(words)
	}
}

// count takes the run's totals so far from an event that reports them.
func (o *output) count(event gjson.Result) {
	input := event.Get("usage.input_tokens")
	output := event.Get("usage.output_tokens")
	if input.Type == gjson.Number || output.Type == gjson.Number {
		o.tokens = &tokens{max(input.Int(), 0), max(output.Int(), 0)}
	}
	for _, field := range []string{"cost_usd", "total_cost_usd"} {
		if cost := event.Get(field); cost.Type == gjson.Number && cost.Num >= 0 && cost.Num < 1e9 {
			o.cost = &cost.Num
		}
	}
}
