package commands

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"meltemi/commands/view"
)

func helpCommand(root *cobra.Command) *cobra.Command {
	return &cobra.Command{
		Use: "help [VERB]", Short: "Explain a verb, with examples",
		RunE: func(_ *cobra.Command, words []string) error {
			cmd, rest, _ := root.Find(words)
			return needSubcommand(cmd, rest)
		},
		ValidArgsFunction: func(
			_ *cobra.Command, words []string, typed string,
		) (verbs []string, _ cobra.ShellCompDirective) {
			cmd, _, _ := root.Find(words)
			for _, sub := range cmd.Commands() {
				if sub.IsAvailableCommand() && strings.HasPrefix(sub.Name(), typed) {
					verbs = append(verbs, cobra.CompletionWithDesc(sub.Name(), sub.Short))
				}
			}
			return verbs, cobra.ShellCompDirectiveNoFileComp
		},
	}
}

// help writes a verb's page, in the words of the surface it was asked on.
func (c *Call) help(cmd *cobra.Command) {
	out := c.Console.Out
	program := "meltemi "
	if c.Shell != nil {
		program = ""
	}
	width := min(cmp.Or(out.Width, 100), 100)
	out.Line("%s", view.Text(cmd.Short).Wrap(width))
	if cmd.HasParent() {
		path := strings.TrimPrefix(cmd.Parent().CommandPath()+" ", "meltemi ")
		out.Line("\n%s %s%s%s", view.Bold("Usage:"), program, path, cmd.Use)
	}
	if cmd.Long != "" {
		out.Line("\n%s", view.Text(strings.TrimSpace(cmd.Long)).Wrap(width))
	}
	listVerbs(out, cmd, width)
	if cmd.Example != "" {
		out.Line("\n%s\n%s", view.Bold("Examples:"), view.Cyan(cmd.Example).Indent(view.Text("  "+program)))
	}
	if flags := cmd.LocalFlags(); c.Shell == nil || cmd.HasParent() {
		if help := flags.Lookup("help"); help != nil {
			help.Hidden = true
		}
		if usage := flags.FlagUsagesWrapped(width); usage != "" {
			out.Print(view.Sprintf("\n%s\n%s",
				view.Bold("Flags:"), strings.ReplaceAll(usage, " stringArray", " string...  ")))
		}
	}
	if !cmd.HasParent() {
		out.Line("\n%s", view.Dim("`"+program+"help VERB` explains one, with examples."))
	}
}

func listVerbs(out *view.Stream, parent *cobra.Command, width int) {
	group := "none yet"
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		if next := cmd.Annotations["group"]; next != group {
			group = next
			if parent.HasParent() {
				next = "Verbs"
			}
			out.Line("\n%s", view.Bold(cmp.Or(next, "Other")+":"))
		}
		out.Print(view.Entry(cmd.Name(), cmd.Short, width))
	}
}

func init() { cobra.EnableCommandSorting = false }
