package commands

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/jsonx"
	"meltemi/runtime"
	"meltemi/sessions"
)

type exportParams struct {
	SessionArg
	Format string `json:"format,omitzero" help:"by default, what the output's name says, or Markdown" enum:"markdown,md,jsonl"`
	Output string `json:"output,omitzero" short:"o" help:"write to this file, which must not exist" complete:"file" access:"own-process"`
}

// Export is the result of `export`: the path written, or else the text.
type Export struct {
	Format string   `json:"format"`
	Path   string   `json:"path,omitzero"`
	Text   Document `json:"text,omitzero"`

	log sessions.Log // Text is read from this log as it is written out
}

// Document is text that is made as it is written out. It marshals to a string.
type Document func(io.Writer) error

// UnmarshalJSON implements json.Unmarshaler.
func (d *Document) UnmarshalJSON(encoded []byte) error {
	var text string
	*d = func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
	return jsonx.Unmarshal(encoded, &text)
}

func (e Export) logBytes() int64 { return e.log.Size() }

// MarshalText implements encoding.TextMarshaler.
func (d Document) MarshalText() ([]byte, error) {
	var text bytes.Buffer
	err := d(&text)
	return text.Bytes(), err
}

func (d Document) writeTo(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	return errors.Join(d(buffered), buffered.Flush())
}

func export(c *Call, session runtime.Handle, p exportParams) (Export, error) {
	found := session.Found()
	result := Export{Format: "markdown", Text: func(w io.Writer) error {
		return view.ExportMarkdown(w, Records{header: found.Header, log: found.Log}.each)
	}}
	if p.Format == "jsonl" || (p.Format == "" && filepath.Ext(p.Output) == ".jsonl") {
		result = Export{Format: "jsonl", Text: found.Log.CopyTo}
	}
	if p.Output == "" {
		result.log = found.Log
		return result, nil
	}
	path := c.Path(p.Output)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return Export{}, fault.Failed.Errorf("%s exists", path).Try("choose another name, or remove that file")
	} else if err != nil {
		return Export{}, err
	}
	if err := errors.Join(result.Text.writeTo(file), file.Close()); err != nil {
		return Export{}, errors.Join(err, os.Remove(path))
	}
	return Export{Format: result.Format, Path: path}, nil
}

func showExport(console *Console, e Export) error {
	switch {
	case e.Path != "":
		console.Out.Line("wrote %s", e.Path)
		return nil
	case console.Out.Width > 0:
		return e.Text(console.Out)
	}
	return e.Text.writeTo(console.Out.To)
}
