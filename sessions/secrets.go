package sessions

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"meltemi/internal/jsonx"
	"meltemi/internal/redact"
)

const (
	// tellingStart is how much of a secret's start makes a chunk wait for the next one. Less would
	// hold up ordinary text, so that much of a secret that arrives letter by letter is logged.
	tellingStart = 4
	// mostHeld bounds the text that waits, however often it ends like a secret's start.
	mostHeld = 16 << 10
)

// splitSecrets finds the secrets that a model spells out over several chunks, which no one record shows.
type splitSecrets struct {
	secrets  []string
	passed   string      // the end of the text that has been let through, if a secret starts so
	held     []jsonx.Raw // chunks that end in what may be a secret
	heldText string
}

// take passes update to emit, at once or when the chunks after it have shown what it holds. Chunks
// that spell a secret become one, without it.
func (s *splitSecrets) take(update jsonx.Raw, emit func(jsonx.Raw)) {
	var chunk gjson.Result
	if len(s.secrets) > 0 {
		chunk = gjson.GetBytes(update, "content.text")
	}
	if chunk.Type != gjson.String {
		s.release(emit)
		emit(update)
		return
	}
	text := s.heldText + chunk.Str
	if hidden := s.hide(text); hidden != text {
		quoted, _ := jsonx.Marshal(hidden)
		update = slices.Concat(update[:chunk.Index], jsonx.Raw(quoted), update[chunk.Index+len(chunk.Raw):])
		text = hidden
		s.held = nil
	}
	if len(s.openEnd(s.passed+text)) >= tellingStart && len(text) <= mostHeld {
		s.held = append(s.held, slices.Clone(update))
		s.heldText = text
		return
	}
	s.heldText = text
	s.release(emit)
	emit(update)
}

// release gives up waiting, because something else has to be logged.
func (s *splitSecrets) release(emit func(jsonx.Raw)) {
	for _, update := range s.held {
		emit(update)
	}
	s.passed = s.openEnd(s.passed + s.heldText)
	s.held = nil
	s.heldText = ""
}

// hide replaces the secrets in text, and the rest of one that began before it.
func (s *splitSecrets) hide(text string) string {
	for _, secret := range s.secrets {
		for i := range len(s.passed) {
			rest, began := strings.CutPrefix(secret, s.passed[i:])
			if began && rest != "" && strings.HasPrefix(text, rest) {
				text = redact.Mark + text[len(rest):]
			}
		}
		text = strings.ReplaceAll(text, secret, redact.Mark)
	}
	return text
}

// openEnd returns the longest end of text with which a secret starts.
func (s *splitSecrets) openEnd(text string) (longest string) {
	for _, secret := range s.secrets {
		for i := max(0, len(text)-len(secret)+1); i < len(text)-len(longest); i++ {
			if text[i] == secret[0] && strings.HasPrefix(secret, text[i:]) {
				longest = secret[:len(text)-i]
			}
		}
	}
	return longest
}
