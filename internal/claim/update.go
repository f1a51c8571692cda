package claim

import (
	"bytes"
	"io"

	"meltemi/internal/jsonx"
)

// Update changes a small value that processes share in the file at path. Under the file's lock it
// reads the value into v, unless the file is new, calls change, and writes v back.
func Update(path string, v any, change func()) error {
	file, err := Wait(path)
	if err != nil {
		return err
	}
	defer Close(file) //nolint:errcheck // the write below is checked
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	before, _, _ := bytes.Cut(data, []byte("\n"))
	_ = jsonx.Unmarshal(before, v) // a new file is empty
	change()
	after, err := jsonx.Marshal(v)
	if err == nil && !bytes.Equal(before, after) {
		_, err = file.WriteAt(append(after, '\n'), 0)
	}
	return err
}
