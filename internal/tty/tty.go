// Package tty asks questions on the controlling terminal, whatever standard input is.
package tty

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/muesli/cancelreader"
)

// Ask writes question to w and returns the next line typed. What was typed before the question
// appeared is discarded, so it cannot answer something unseen.
func Ask(ctx context.Context, w io.Writer, question string) (string, error) {
	terminal, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer terminal.Close()
	if err := discardInput(terminal); err != nil {
		return "", err
	}
	input, err := cancelreader.NewReader(terminal)
	if err != nil {
		return "", err
	}
	defer input.Close()
	defer context.AfterFunc(ctx, func() { input.Cancel() })()
	if _, err := io.WriteString(w, question); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(input).ReadString('\n')
	if err != nil {
		_, _ = io.WriteString(w, "\n")
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return strings.TrimSpace(line), err
}
