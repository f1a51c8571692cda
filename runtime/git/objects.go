package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"

	"meltemi/internal/fspath"
)

// Format is the hash function that names a repository's objects: sha1 or sha256.
type Format string

func (f Format) hash() hash.Hash {
	if f == "sha256" {
		return sha256.New()
	}
	return sha1.New()
}

func (f Format) name(object []byte) string {
	sum := f.hash()
	sum.Write(object)
	return hex.EncodeToString(sum.Sum(nil))
}

// EmptyTree is the tree with no files, which git knows without storing it.
func (f Format) EmptyTree() string { return f.name([]byte("tree 0\x00")) }

// EmptyFile is the object of a file with no bytes.
func (f Format) EmptyFile() string { return f.name([]byte("blob 0\x00")) }

// IsID reports whether text is the full name of an object.
func (f Format) IsID(text string) bool {
	return len(text) == 2*f.hash().Size() && strings.Trim(text, "0123456789abcdef") == ""
}

// Write stores a small object and returns its name. It runs no git, since one merge needs three.
func (c Checkout) Write(kind, content string) (string, error) {
	object := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	var packed bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	_, err := packer.Write(object)
	if err := errors.Join(err, packer.Close()); err != nil {
		return "", err
	}
	id := c.Format.name(object)
	return id, c.TakeLoose(id, &packed)
}

// HasLoose reports whether c's own folder has an object in a file of its own.
func (c Checkout) HasLoose(id string) bool { return fspath.Exists(c.loosePath(id)) }

func (c Checkout) loosePath(id string) string { return filepath.Join(c.Dir, "objects", id[:2], id[2:]) }

// ErrForged says that an object's file does not hold what its name promises.
var ErrForged = errors.New("the object does not match its name")

// TakeLoose stores a copy of a loose object's file, if it really is the object called id.
func (c Checkout) TakeLoose(id string, file io.Reader) error {
	if c.HasLoose(id) {
		return nil
	}
	return fspath.WriteWhole(c.loosePath(id), 0o444, func(kept *os.File) error {
		if _, err := io.Copy(kept, file); err != nil {
			return err
		}
		if _, err := kept.Seek(0, io.SeekStart); err != nil {
			return err
		}
		sum := c.Format.hash()
		object, err := zlib.NewReader(kept)
		if err == nil {
			_, err = io.Copy(sum, object)
		}
		if err != nil || hex.EncodeToString(sum.Sum(nil)) != id {
			return ErrForged
		}
		return nil
	})
}
