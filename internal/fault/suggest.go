package fault

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"meltemi/internal/prose"
)

// Nearest returns the remedy `did you mean "x"?`, if one of known is close to word.
func Nearest(word string, known []string) (remedy string, found bool) {
	best := ""
	least := max(2, len(word)/3) + 1
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		if distance < least {
			best = candidate
			least = distance
		}
	}
	if best == "" {
		return "", false
	}
	return fmt.Sprintf("did you mean %q?", best), true
}

// Suggest returns a remedy for a word that is none of known: the nearest one, or else the list.
func Suggest(word string, known []string) string {
	if remedy, found := Nearest(word, known); found {
		return remedy
	}
	if len(known) == 0 {
		return "leave it out"
	}
	return "use one of: " + prose.List(known)
}
