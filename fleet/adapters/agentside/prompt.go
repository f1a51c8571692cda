package agentside

import (
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"meltemi/internal/fault"
)

// Part is a piece of a prompt: text, or else an image in base64.
type Part struct{ Text, MimeType, Image string }

// Parts reduces a prompt to text and images. A link stays a link: reading it is a tool call like any other.
func Parts(prompt []acp.ContentBlock) (parts []Part, err error) {
	for _, block := range prompt {
		var embedded acp.EmbeddedResourceResource
		if block.Resource != nil {
			embedded = block.Resource.Resource
		}
		text := embedded.TextResourceContents
		blob := embedded.BlobResourceContents
		switch {
		case block.Text != nil && block.Text.Text == "":
		case block.Text != nil:
			parts = append(parts, Part{Text: block.Text.Text})
		case block.Image != nil:
			parts = append(parts, Part{MimeType: block.Image.MimeType, Image: block.Image.Data})
		case block.ResourceLink != nil:
			parts = append(parts, Part{Text: fmt.Sprintf("[%s](%s)", block.ResourceLink.Name, block.ResourceLink.Uri)})
		case text != nil:
			parts = append(parts, Part{Text: fmt.Sprintf("<file uri=%q>\n%s\n</file>", text.Uri, text.Text)})
		case blob != nil && blob.MimeType != nil && strings.HasPrefix(*blob.MimeType, "image/"):
			parts = append(parts, Part{MimeType: *blob.MimeType, Image: blob.Blob})
		default:
			return nil, fault.Usage.Errorf("this agent takes only text and images").
				Try("name the file in the prompt instead")
		}
	}
	if parts == nil {
		return nil, fault.Usage.Errorf("the prompt is empty").Try("send some text")
	}
	return parts, nil
}
