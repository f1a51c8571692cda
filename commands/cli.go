package commands

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"meltemi/commands/view"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/userfile"
	"meltemi/internal/version"
	"meltemi/sessions"
)

// Status is a non-zero exit status whose cause has already been shown.
type Status int

func (s Status) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// StatusOf returns the exit status that err stands for.
func StatusOf(err error) int {
	var shown Status
	if err == nil || errors.As(err, &shown) {
		return int(shown)
	}
	return fault.From(err).Exit
}

// Execute runs one command line on c's console, shows the outcome, and returns the exit status.
func (c *Call) Execute(args []string) int {
	call := *c
	console := *c.Console
	call.Console = &console
	call.Stdin = console.In
	root := call.tree(args)
	root.SetArgs(append([]string{}, args...))
	err := root.Execute()
	if err != nil && !errors.As(err, new(Status)) {
		console.JSON = console.JSON || slices.Contains(args, "--json") // flag parsing may have stopped short of it
		err = console.Fail(err)
	}
	return StatusOf(err)
}

// tree builds the command tree afresh, because cobra's flags keep their values. Only the verbs
// that args mention get their flags.
func (c *Call) tree(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:                "meltemi",
		Version:            version.Number,
		Short:              "Run several coding agents at once, under one permission policy",
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
		Args:               cobra.ArbitraryArgs,
	}
	root.SetOut(c.Console.Out.To)
	root.SetErr(c.Console.Err.To)
	var dir string
	var plain bool
	global := root.PersistentFlags()
	global.BoolVar(&c.Console.JSON, "json", c.Console.JSON, "print one JSON value")
	global.StringVarP(&dir, "directory", "C", "", "run as if started in `DIR`")
	global.BoolVar(&plain, "no-color", false, "print no colours (so does NO_COLOR)")
	_ = root.MarkPersistentFlagDirname("directory")
	enter := func() (err error) {
		if plain {
			c.Console.DropColor()
		}
		if dir != "" {
			c.Dir, err = fspath.Folder(c.Dir, dir)
			dir = ""
		}
		return err
	}
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return enter() }
	root.SetFlagErrorFunc(flagError)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		_ = enter()
		c.help(cmd)
	})
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && c.Shell == nil && c.Console.Interactive {
			return c.App.Shell(c, nil)
		}
		return needSubcommand(cmd, args)
	}
	root.SetHelpCommand(helpCommand(root))

	verbs, broken := c.verbsFor(args)
	if broken != nil {
		root.FParseErrWhitelist.UnknownFlags = true
		root.RunE = func(*cobra.Command, []string) error { return broken }
	}
	parents := map[string]*cobra.Command{"": root}
	for _, verb := range verbs {
		parentName, word, nested := strings.Cut(verb.Name, " ")
		if !nested {
			parentName = ""
			word = verb.Name
		}
		if parents[parentName] == nil {
			parents[parentName] = &cobra.Command{
				Use:         parentName,
				Short:       groupSummaries[parentName],
				Args:        cobra.ArbitraryArgs,
				RunE:        needSubcommand,
				Annotations: map[string]string{"group": verb.Group},
			}
			root.AddCommand(parents[parentName])
		}
		cmd := &cobra.Command{
			Use:         word,
			Short:       verb.Summary,
			Annotations: map[string]string{"group": verb.Group},
			Run:         func(*cobra.Command, []string) {},
		}
		if slices.Contains(args, word) {
			c.equip(cmd, verb, enter)
		}
		parents[parentName].AddCommand(cmd)
		parents[verb.Name] = cmd
	}
	return root
}

// groupSummaries describes the words that only lead to subcommands.
var groupSummaries = map[string]string{
	"policy":   "List, explain, test and replay the permission policy",
	"registry": "Use agents from the public ACP registry",
}

// verbsFor runs init.lua for its verbs only when the line does not start with a reserved word.
func (c *Call) verbsFor(args []string) ([]*Verb, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetInterspersed(false)
	dir := flags.StringP("directory", "C", "", "")
	for _, name := range []string{"json", "no-color", "help", "version"} {
		flags.Bool(name, false, "")
	}
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		args = args[1:]
	}
	flags.Usage = func() {}
	_ = flags.Parse(args)
	first := flags.Arg(0)
	ours := first == "completion" || Reserved(first)
	if ours || c.App.UserVerbs == nil || len(args) == 0 {
		return Table(), nil
	}
	there := *c
	var err error
	there.Dir, err = fspath.Folder(c.Dir, *dir)
	if err != nil {
		return Table(), err
	}
	added, err := c.App.UserVerbs(&there)
	if err != nil {
		// The line may mean a verb of the file that did not load, so no built-in one may run in its place.
		return tableWithout(first), err
	}
	return tableWith(added), nil
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var known []string
	for _, sub := range cmd.Commands() {
		known = append(known, sub.Name())
	}
	return unknownVerb(args[0], known)
}

func flagError(cmd *cobra.Command, err error) error {
	path := strings.TrimSpace(strings.TrimPrefix(cmd.CommandPath(), "meltemi"))
	if words := cmd.Flags().Args(); len(words) > 0 && !cmd.HasParent() {
		return needSubcommand(cmd, words)
	}
	remedy := "`" + strings.TrimSpace("help "+path) + "` lists the flags"
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) || errors.As(err, new(*pflag.InvalidSyntaxError)) {
		remedy += "; put -- before text that starts with a dash"
	}
	if unknown != nil {
		var known []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
		nearest, found := fault.Nearest("--"+unknown.GetSpecifiedName(), known)
		if found && unknown.GetSpecifiedShortnames() == "" {
			remedy = nearest
		}
	}
	return fault.Usage.Errorf("%w", err).Try("%s", remedy)
}

// equip gives cmd the verb's flags, completion and action.
func (c *Call) equip(cmd *cobra.Command, verb *Verb, enter func() error) {
	params := reflect.New(verb.ParamsType).Interface()
	cmd.Use += strings.TrimPrefix(verb.Usage(), verb.Name)
	cmd.Long = verb.Help
	cmd.Example = strings.Join(verb.Examples, "\n")
	cmd.Args = cobra.ArbitraryArgs
	cmd.Flags().SetInterspersed(!verb.Passthrough)
	cmd.Flags().SortFlags = false
	complete := func(p Param, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		_ = enter()
		_ = verb.fill(params, args)
		return c.complete(verb, p, params, typed)
	}
	for _, p := range verb.Params() {
		if p.Arg == "" {
			p.bind(cmd.Flags(), params)
			if p.Type.Kind() != reflect.Bool {
				_ = cmd.RegisterFlagCompletionFunc(p.Flag(),
					func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
						return complete(p, args, typed)
					})
			}
		}
	}
	if verb.Watch != WatchNotices || (verb.Long && !verb.Owns) {
		cmd.Flags().BoolVar(&c.Console.Events, "events", false, "stream events as JSON lines, with the result last")
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if all := verb.Args(); len(args) < len(all) || (len(all) > 0 && all[len(all)-1].List()) {
			return complete(all[min(len(args), len(all)-1)], args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c.Console.noteReplaced(verb)
		if err := verb.fill(params, args); err != nil {
			return err
		}
		if err := verb.refuseBlankFlags(cmd.Flags(), params); err != nil {
			return err
		}
		if err := c.readStdin(verb, params); err != nil {
			return err
		}
		return c.present(verb, params)
	}
}

func (v *Verb) refuseBlankFlags(flags *pflag.FlagSet, params any) error {
	for _, p := range v.Params() {
		if !flags.Changed(p.Flag()) {
			continue
		}
		if err := v.refuseBlank(p, params); err != nil {
			return err
		}
	}
	return nil
}

func (p Param) bind(flags *pflag.FlagSet, params any) {
	help := p.Help
	if p.Enum != nil {
		help += ": " + strings.Join(p.Enum, ", ")
	}
	switch target := p.target(params).(type) {
	case pflag.Value:
		flags.VarP(target, p.Flag(), p.Short, help)
	case *string:
		flags.StringVarP(target, p.Flag(), p.Short, "", help)
	case *bool:
		flags.BoolVarP(target, p.Flag(), p.Short, false, help)
	case *int:
		flags.IntVarP(target, p.Flag(), p.Short, 0, help)
	case *float64:
		flags.Float64VarP(target, p.Flag(), p.Short, 0, help)
	case *[]string:
		if p.Comma {
			flags.StringSliceVarP(target, p.Flag(), p.Short, nil, help)
		} else {
			flags.StringArrayVarP(target, p.Flag(), p.Short, nil, help)
		}
	default:
		panic(fmt.Sprintf("parameter %s has type %s, which no flag can hold", p.Name, p.Type))
	}
	flags.Lookup(p.Flag()).Hidden = p.Hidden
}

// fill sets the positional parameters from words.
func (v *Verb) fill(params any, words []string) error {
	for _, p := range v.Args() {
		if len(words) == 0 {
			break
		}
		switch field := p.in(params); {
		case p.List():
			field.Set(reflect.ValueOf(words))
			return nil
		case field.CanInt():
			n, err := strconv.Atoi(words[0])
			if err != nil {
				return v.misuse("%s must be a number, not %q", p.Arg, words[0])
			}
			field.SetInt(int64(n))
		default:
			field.SetString(words[0])
		}
		words = words[1:]
	}
	if len(words) > 0 {
		return fault.Usage.Errorf("%s got an argument too many: %q", v.Name, words[0]).
			Try("put text that has spaces in quotes; usage: %s", v.Usage())
	}
	return nil
}

func (c *Call) readStdin(verb *Verb, params any) error {
	for _, p := range verb.Params() {
		if field := p.in(params); p.Stdin && field.String() == "-" {
			if c.Console.In == nil {
				return fault.Usage.Errorf("- means standard input, which the shell itself is reading").
					Try("give the text in quotes")
			}
			text, err := c.readInput()
			if err != nil {
				return err
			}
			if strings.TrimSpace(text) == "" {
				return verb.misuse("standard input is empty")
			}
			field.SetString(text)
		}
	}
	return nil
}

// readInput reads standard input to its end, unless the call is cancelled first.
func (c *Call) readInput() (string, error) {
	if c.Console.Interactive {
		c.Console.Err.Line("%s", view.Dim("Type the text, then Ctrl-D on a line of its own."))
	}
	var text string
	read := make(chan error, 1)
	go func() {
		var err error
		text, err = userfile.ReadAll(c.Console.In, "standard input", sessions.MaxPrompt)
		read <- err
	}()
	select {
	case err := <-read:
		return text, err
	case <-c.Context.Done():
		return "", c.Context.Err()
	}
}

// Completion is one way to go on from what has been typed.
type Completion struct{ Word, Description string }

// Completions returns the ways to finish the last of words, and whether it may be a file's name.
func (c *Call) Completions(words []string) (all []Completion, files bool) {
	var out strings.Builder
	quiet := *c
	quiet.Console = &Console{Out: &view.Stream{To: &out}, Err: &view.Stream{To: &strings.Builder{}}}
	quiet.Execute(append([]string{cobra.ShellCompRequestCmd}, words...))
	for line := range strings.Lines(out.String()) {
		word, description, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if directive, isLast := strings.CutPrefix(word, ":"); isLast {
			n, _ := strconv.Atoi(directive)
			return all, cobra.ShellCompDirective(n)&cobra.ShellCompDirectiveNoFileComp == 0
		}
		all = append(all, Completion{word, description})
	}
	return all, false
}
