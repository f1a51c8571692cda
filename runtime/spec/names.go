package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Key is the form in which names are compared: an accent is the same however it was encoded.
func Key(name string) string { return norm.NFC.String(name) }

// Loose is Key, ignoring case and spacing too.
func Loose(name string) string { return strings.Join(strings.Fields(strings.ToLower(Key(name))), " ") }

// Digest identifies a block's wording, whatever its spacing and line endings.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(Key(text)), " ")))
	return hex.EncodeToString(sum[:8])
}

// Slug lowercases text, folds Latin accents, and turns every run of anything but letters and digits
// into one hyphen. Letters of other scripts stay.
func Slug(text string) string {
	var b strings.Builder
	latin := false
	for _, r := range norm.NFD.String(strings.ToLower(text)) {
		switch {
		case unicode.IsMark(r):
			if !latin {
				b.WriteRune(r)
			}
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			b.WriteRune(r)
			latin = r < utf8.RuneSelf || unicode.Is(unicode.Latin, r)
		default:
			b.WriteByte(' ')
			latin = true
		}
	}
	unaccented := strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð",
		"d", "þ", "th", "ı", "i")
	return Key(unaccented.Replace(strings.Join(strings.Fields(b.String()), "-")))
}

// MaxChangeName is the length, in bytes, to which a name made from an idea is cut.
const MaxChangeName = 60

// ChangeName makes a name from the first line of an idea. It is always usable as a folder, a
// branch and a session name.
func ChangeName(idea string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(idea), "\n")
	name := Slug(first)
	if len(name) > MaxChangeName {
		end := strings.LastIndexByte(name[:MaxChangeName+1], '-')
		if end < MaxChangeName/2 {
			end = MaxChangeName
		}
		name = strings.TrimRight(strings.ToValidUTF8(name[:end], ""), "-")
	}
	switch {
	case name == "":
		return "change-" + Digest(idea)[:6]
	case reserved(name):
		return name + "-change"
	}
	return name
}

// reserved names mean something else to the method, to the shell or to Windows.
func reserved(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	port := len(name) == 4 && (stem == "com" || stem == "lpt")
	return port || slices.Contains([]string{"archive", "all", "con", "prn", "aux", "nul"}, name)
}

// kebab reports whether name is lowercase ASCII words joined by single hyphens.
func kebab(name string) bool {
	for word := range strings.SplitSeq(name, "-") {
		if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
			return false
		}
	}
	return true
}
