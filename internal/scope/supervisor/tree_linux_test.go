package supervisor

import "testing"

func TestTheParentIsReadWhateverTheProcessIsCalled(t *testing.T) {
	for stat, want := range map[string]int{
		"7 (sh) S 42 7 7 0":      42,
		"7 (a) R 9 (b) S 42 7 7": 42,
		"7 (two\nlines) Z 1 7 7": 1,
		"7 (cut short)":          0,
		"":                       0,
	} {
		if got := parentInStat([]byte(stat)); got != want {
			t.Errorf("%q: got %d, want %d", stat, got, want)
		}
	}
}
