package fspath

import (
	"io/fs"
	"syscall"
	"time"
)

// ChangeTime returns when a file was last written, or made if it came with an older time for its content.
func ChangeTime(info fs.FileInfo) time.Time {
	if data, known := info.Sys().(*syscall.Win32FileAttributeData); known {
		return time.Unix(0, max(data.CreationTime.Nanoseconds(), data.LastWriteTime.Nanoseconds()))
	}
	return info.ModTime()
}
