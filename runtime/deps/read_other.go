//go:build !linux && !darwin

package deps

import (
	"errors"
	"os"
)

const sourceFlags = os.O_RDONLY

// readFolder lists what can be read of a folder.
func readFolder(dir string) []item {
	entries, _ := os.ReadDir(dir) // after an error, these are the entries read before it
	var items []item
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		if found, isItem := itemFrom(info); isItem {
			items = append(items, found)
		}
	}
	return items
}

func cloneFile(*os.File, string) error {
	return errors.ErrUnsupported
}
