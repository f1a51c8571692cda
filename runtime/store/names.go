package store

import (
	"crypto/rand"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"

	"meltemi/internal/fault"
	"meltemi/sessions"
)

// MaxName is the longest session name, in bytes.
const MaxName = 100

// nameRune keeps the characters that are safe in a file name, a branch name and an @mention.
func nameRune(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '-' || r == '_' {
		return r
	}
	return '-'
}

// CheckName refuses a name that a session cannot have.
func CheckName(name string) error {
	switch {
	case name == "all":
		return fault.Usage.Errorf(`a session cannot be called "all", which addresses every session`).
			Try("choose another name")
	case len(name) > MaxName || strings.HasPrefix(name, "-") || strings.Map(nameRune, name) != name:
		return fault.Usage.Errorf("%q cannot be a session's name", name).
			Try("use up to %d letters, digits, - and _, not starting with -", MaxName)
	}
	return nil
}

// NewID returns a random id, for a session or a budget.
func NewID() string {
	id := make([]byte, 6)
	_, _ = rand.Read(id)
	return hex.EncodeToString(id)
}

// ClaimFresh names the session stem, stem-2, stem-3...: the first that this project has not
// used, and that no live session has.
func (s *Store) ClaimFresh(header *sessions.Header, stem, endpoint string) (*Ownership, error) {
	stem = strings.TrimLeft(strings.Map(nameRune, stem), "-")
	if CheckName(stem) != nil || stem == "" || len(stem) > MaxName-10 {
		stem = "session"
	}
	logs, err := s.Logs(header.Project)
	if err != nil {
		return nil, err
	}
	next := 1
	for _, stored := range logs {
		if stored.Name == stem {
			next = max(next, 2)
		} else if suffix, ok := strings.CutPrefix(stored.Name, stem+"-"); ok {
			n, _ := strconv.ParseInt(suffix, 10, 31)
			next = max(next, int(n)+1)
		}
	}
	for ; ; next++ {
		header.Name = stem
		if next > 1 {
			header.Name += "-" + strconv.Itoa(next)
		}
		if held, err := s.Claim(header, s.LogOf(header), endpoint); !fault.NameTaken.Is(err) {
			return held, err
		}
	}
}
