package ownwork

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var matchNames = map[match]string{lenient: "lenient", closer: "closer", exact: "exact"}

// asLines makes a line of each word, and ends it with ending.
func asLines(words, ending string) string {
	var text strings.Builder
	for word := range strings.FieldsSeq(words) {
		text.WriteString(word + ending)
	}
	return text.String()
}

func TestKeptHunks(t *testing.T) {
	// The user went from without to with, and the session has now. Every match keeps want, unless it has its own.
	for _, c := range []struct{ name, without, with, now, want, lenient, exact string }{
		{name: "untouched", without: "a b c", with: "a U c", now: "a U c", want: "a U c"},
		{name: "dropped", without: "a b c", with: "a U c", now: "a b c", want: "a b c"},
		{name: "one of two dropped", without: "a b c", with: "U b V", now: "a b V", want: "a b V"},
		{name: "an edit of the next line", without: "a b c", with: "a U c", now: "a U S", want: "a U c"},
		{name: "dropped, and the next line edited", without: "a b c", with: "a U c", now: "a b S", want: "a b c"},
		{name: "the same line", without: "a b c", with: "a U c", now: "a S c", want: "a b c", lenient: "a U c"},
		{name: "the same gap", without: "a b", with: "a U b", now: "a S b", want: "a b", lenient: "a U b"},
		{name: "most of a hunk", without: "a", with: "a U V W", now: "a U V", want: "a U V W", exact: "a"},
		{name: "a deletion kept", without: "a b c d", with: "a c d", now: "a c S", want: "a c d"},
		{name: "a deletion dropped", without: "a b c d", with: "a c d", now: "a b c S", want: "a b c d"},
		{name: "a new file extended", with: "U V", now: "U V S", want: "U V"},
		{name: "a repeated line kept", without: "x x a", with: "x x x a", now: "x x x S", want: "x x x a"},
		{name: "a repeated line dropped", without: "x x a", with: "x x x a", now: "x x S", want: "x x a"},
		{name: "one of two like lines dropped", without: "x x x", with: "U x x x U", now: "x x x U", want: "x x x U"},
		{name: "a move kept", without: "a b c d e f", with: "c d e a b f", now: "c d e a b S", want: "c d e a b f"},
		{name: "a move dropped", without: "a b c d e f", with: "c d e a b f", now: "a b c d e S", want: "a b c d e f"},
		{name: "a move beside an edit", without: "a b c d e", with: "a b c U e", now: "b c U e a", want: "a b c U e"},
	} {
		wants := map[match]string{lenient: c.lenient, closer: c.want, exact: c.exact}
		for m, want := range wants {
			if want == "" {
				want = c.want
			}
			for _, ending := range []string{"\n", "\r\n"} {
				got := keptHunks(asLines(c.without, ending), asLines(c.with, ending), asLines(c.now, ending), m)
				if got != asLines(want, ending) {
					t.Errorf("%s, %s: got %q, want %q", c.name, matchNames[m], got, asLines(want, ending))
				}
			}
		}
	}
}

func TestLineEndingsAreChangesLikeAnyOther(t *testing.T) {
	for _, c := range []struct{ name, without, with, now, want string }{
		{"no final newline anywhere", "a\nb\nc", "a\nb\nU", "S\nb\nU", "a\nb\nU"},
		{"an added final newline kept", "a\nb\nc", "a\nb\nc\n", "S\nb\nc\n", "a\nb\nc\n"},
		{"an added final newline dropped", "a\nb\nc", "a\nb\nc\n", "S\nb\nc", "a\nb\nc"},
		{"a line after an unfinished one dropped", "a\nb\nc", "a\nb\nc\nU", "S\nb\nc", "a\nb\nc"},
		{"the user's CRLF kept", "a\nb\nc\n", "a\r\nb\r\nc\r\n", "a\r\nS\r\nc\r\n", "a\r\nb\r\nc\r\n"},
		{"the session's CRLF", "a\nb\nc\n", "a\nU\nc\n", "a\r\nU\r\nc\r\n", "a\nU\nc\n"},
	} {
		if got := keptHunks(c.without, c.with, c.now, lenient); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// fileKinds make the lines of a file. Only the first has lines that occur once.
var fileKinds = map[string]func(number int, random *rand.Rand) string{
	"unique":   func(number int, _ *rand.Rand) string { return fmt.Sprintln(number) },
	"repeated": func(_ int, random *rand.Rand) string { return fmt.Sprintln(random.IntN(20)) },
	"periodic": func(number int, _ *rand.Rand) string { return fmt.Sprintln(number % 7) },
	"uniform":  func(int, *rand.Rand) string { return "0\n" },
}

// editedFile is a file in which the user has put "user" at every tenth line. The session has dropped
// some of those edits, and has replaced lines half way between them with "session". With an even seed,
// some of the user's lines are inserted; all others replace a line.
type editedFile struct{ without, with, now, stillGiven string }

func newEditedFile(kind string, length int, seed uint64) editedFile {
	random := rand.New(rand.NewPCG(seed, 0))
	without := make([]string, length)
	for i := range without {
		without[i] = fileKinds[kind](i, random)
	}
	with := slices.Clone(without)
	stillGiven := slices.Clone(without)
	now := slices.Clone(without)
	for i := 2; i+5 < length; i += 10 {
		with[i] = "user\n"
		if inserts := seed%2 == 0 && random.IntN(2) == 0; inserts {
			with[i] += without[i]
		}
		if random.IntN(3) > 0 {
			stillGiven[i] = with[i]
			now[i] = with[i]
		}
		if random.IntN(4) == 0 {
			now[i+5] = "session\n"
		}
	}
	join := func(lines []string) string { return strings.Join(lines, "") }
	return editedFile{join(without), join(with), join(now), join(stillGiven)}
}

func TestHundredsOfHunksAreJudgedOneByOne(t *testing.T) {
	for _, kind := range []string{"unique", "repeated", "periodic"} {
		file := newEditedFile(kind, 6000, 1)
		for m, name := range matchNames {
			if got := keptHunks(file.without, file.with, file.now, m); got != file.stillGiven {
				t.Errorf("%s lines, %s: the base has %d of the user's lines, want %d and in their places",
					kind, name, strings.Count(got, "user"), strings.Count(file.stillGiven, "user"))
			}
		}
	}
}

// A line of the user's that is in the base and not in the session's file would be deleted by a landing.
func expectNoDeletion(t *testing.T, kind string, length int, seed uint64) {
	t.Helper()
	file := newEditedFile(kind, length, seed)
	for m, name := range matchNames {
		inBase := strings.Count(keptHunks(file.without, file.with, file.now, m), "user")
		if inSession := strings.Count(file.now, "user"); inBase > inSession {
			t.Errorf("%d %s lines, seed %d, %s: the base has %d of the user's lines, and the session %d",
				length, kind, seed, name, inBase, inSession)
		}
	}
}

func TestDroppedHunksNeverBecomeDeletions(t *testing.T) {
	for kind := range fileKinds {
		for seed := range uint64(100) {
			expectNoDeletion(t, kind, 20+int(seed), seed)
		}
		expectNoDeletion(t, kind, 1500, 1)
		expectNoDeletion(t, kind, 1500, 2)
	}
}

func TestWhatCannotBeComparedIsNotGuessed(t *testing.T) {
	file := newEditedFile("repeated", 30_000, 1)
	if got := keptHunks(file.without, file.with, file.now, lenient); got != undecided {
		t.Errorf("got a base of %d bytes, want one that conflicts with every side", len(got))
	}
	if keptHunks(file.without, file.with, file.now, exact) != file.without {
		t.Error("an exact match was claimed")
	}
}

func TestALongFileThatIsRewrittenCanBeCompared(t *testing.T) {
	without := newEditedFile("unique", 20_000, 1).without
	with := strings.Replace(without, "\n7000\n", "\nuser\n", 1)
	if got := keptHunks(without, with, strings.ReplaceAll(with, "\n", "\r\n"), lenient); got != with {
		t.Errorf("got a base of %d bytes, want the file that the session was given", len(got))
	}
}

func TestLosesLines(t *testing.T) {
	for _, c := range []struct {
		name, committed, before, after string
		want                           bool
	}{
		{"a committed line goes", "a b", "a b U", "a U", false},
		{"an uncommitted line goes", "a", "a U", "a S", true},
		{"an uncommitted line moves", "a", "a U", "U a", false},
		{"an uncommitted repetition goes", "a", "a a", "a", true},
		{"an untracked file goes", "", "U", "", true},
	} {
		got := LosesLines(asLines(c.committed, "\n"), asLines(c.before, "\n"), asLines(c.after, "\n"))
		if got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

// FuzzKeptHunks checks what must hold for any three versions of a file.
func FuzzKeptHunks(f *testing.F) {
	f.Add("a\nb\nc\n", "a\nU\nc\n", "a\nU\nS\n")
	f.Add("x\nx\nx", "x\nU\nx\nx\nU\n", "x\nx\nx\nU\n")
	f.Add("a\r\nb\r\nc\r\nd\r\n", "c\r\nd\r\na\r\nb\r\n", "c\nd\r\na\r\n")
	f.Fuzz(func(t *testing.T, without, with, now string) {
		for m, name := range matchNames {
			if keptHunks(without, with, with, m) != with || keptHunks(without, with, without, m) != without {
				t.Errorf("%s: a session that changed nothing, or dropped everything, has work of its own", name)
			}
			for line := range strings.Lines(keptHunks(without, with, now, m)) {
				if !slices.Contains(lines(without), line) && !slices.Contains(lines(with), line) {
					t.Errorf("%s: the base has %q, which the user never had", name, line)
				}
			}
		}
		if base := keptHunks(without, with, now, exact); LosesLines(without, base, now) {
			t.Errorf("an exact match gave %q, which has a line of the user's that the session lacks", base)
		}
	})
}

// BenchmarkKeptHunks reports bytes a second, which must not fall as the file, and with it the number of hunks, grows.
func BenchmarkKeptHunks(b *testing.B) {
	for _, kind := range []string{"unique", "repeated", "uniform"} {
		for _, length := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprint(kind, "/", length), func(b *testing.B) {
				file := newEditedFile(kind, length, 1)
				b.SetBytes(int64(len(file.with)))
				for b.Loop() {
					keptHunks(file.without, file.with, file.now, lenient)
				}
			})
		}
	}
}
