package fspath

import (
	"io/fs"
	"syscall"
	"time"
)

// ChangeTime returns when a file was last written or put in place. Unlike its modification time, no program can set it.
func ChangeTime(info fs.FileInfo) time.Time {
	if stat, known := info.Sys().(*syscall.Stat_t); known {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}
