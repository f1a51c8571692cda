package tty

import (
	"os"

	"golang.org/x/sys/windows"
)

const device = "CONIN$"

func discardInput(f *os.File) error { return windows.FlushConsoleInputBuffer(windows.Handle(f.Fd())) }
