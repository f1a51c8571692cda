package sessions

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
)

// MaxPrompt is the largest prompt, with its files, in bytes. In base 64 it still fits the 10 MiB
// that agents built on the ACP SDK take as one message.
const MaxPrompt = 7 << 20

// Prompt is what a person or a script says to an agent.
type Prompt struct {
	Text  string   `json:"text"`
	Files []string `json:"files,omitempty"` // absolute paths of attachments
	// Timeout is the turn's limit in seconds, if it is not the session's own.
	Timeout float64 `json:"timeout,omitzero"`
}

// Queued is a prompt that has not been sent.
type Queued struct {
	Turn int `json:"turn"`
	Prompt
}

// Check refuses a prompt that could not be sent, before anything is started for it.
func (p Prompt) Check() error {
	if strings.TrimSpace(p.Text) == "" {
		return fault.Usage.Errorf("the prompt is empty").Try("pass it as an argument, or as - to read standard input")
	}
	size := int64(len(p.Text))
	for _, path := range p.Files {
		info, err := os.Stat(path)
		if err != nil {
			return fault.Refused.Errorf("cannot attach a file: %w", err).Try("check the path given to --file")
		}
		if !info.Mode().IsRegular() {
			return fault.Refused.Errorf("cannot attach %s: it is not a regular file", path).
				Try("name it in the prompt instead")
		}
		size += info.Size()
	}
	if size > MaxPrompt {
		return fault.TooLarge.Errorf("the prompt and its files are larger than the limit of %d MiB", MaxPrompt>>20).
			Try("name large files in the prompt, so that the agent reads what it needs")
	}
	return nil
}

var imageTypes = map[string]string{
	".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp",
}

// blocks encodes the prompt for an agent that can take what can says.
func (p Prompt) blocks(can acp.PromptCapabilities) ([]acp.ContentBlock, error) {
	blocks := []acp.ContentBlock{acp.TextBlock(p.Text)}
	for _, path := range p.Files {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fault.Refused.Errorf("cannot attach a file: %w", err).Try("check the path given to --file")
		}
		uri := fspath.URL(path)
		switch image := imageTypes[strings.ToLower(filepath.Ext(path))]; {
		case image != "" && !can.Image:
			return nil, fault.Refused.Errorf("this agent does not take images, so %s cannot be attached", path).
				Try("leave it out, or use another agent")
		case image != "":
			blocks = append(blocks, acp.ImageBlock(base64.StdEncoding.EncodeToString(data), image))
		case can.EmbeddedContext && utf8.Valid(data):
			blocks = append(blocks, acp.ResourceBlock(acp.EmbeddedResourceResource{
				TextResourceContents: &acp.TextResourceContents{Uri: uri, Text: string(data)},
			}))
		default:
			blocks = append(blocks, acp.ResourceLinkBlock(filepath.Base(path), uri))
		}
	}
	return blocks, nil
}
