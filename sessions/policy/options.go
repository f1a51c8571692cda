package policy

import "strings"

// options lists the options of a program that are known to be harmless.
type options struct {
	flags  string // letters
	valued string // letters that take a value
	long   string // names; those that take a value end in =
}

// option is one option as it was given, without its dashes.
type option struct{ name, value string }

func (o option) abbreviates(long string) bool { return strings.HasPrefix(long, o.name) }

// take reads the options in the first word, and returns the words after them and their values.
func (o *options) take(words []word, into *[]option) (rest []word, known bool) {
	text := words[0].text
	rest = words[1:]
	var name, value string
	if long, isLong := strings.CutPrefix(text, "--"); isLong {
		var attached bool
		name, value, attached = strings.Cut(long, "=")
		listed := " " + o.long + " "
		takesValue := strings.Contains(listed, " "+name+"= ")
		if attached || !takesValue {
			*into = append(*into, option{name, value})
			return rest, !strings.Contains(name, " ") && (takesValue || strings.Contains(listed, " "+name+" "))
		}
	} else {
		for i := 1; name == ""; i++ {
			switch {
			case i == len(text):
				return rest, true
			case strings.IndexByte(o.valued, text[i]) >= 0:
				name = text[i : i+1]
				value = text[i+1:]
			case strings.IndexByte(o.flags, text[i]) >= 0:
				*into = append(*into, option{name: text[i : i+1]})
			default:
				return rest, false
			}
		}
	}
	if value == "" {
		if len(rest) == 0 {
			return nil, false
		}
		value = rest[0].text
		rest = rest[1:]
	}
	*into = append(*into, option{name, value})
	return rest, true
}

func isOption(text string) bool { return len(text) > 1 && text[0] == '-' }

// leading skips the options before the first operand.
func (o *options) leading(words []word) (rest []word, known bool) {
	var given []option
	for rest, known = words, true; known && len(rest) > 0 && strings.HasPrefix(rest[0].text, "-"); {
		if rest[0].text == "--" {
			return rest[1:], true
		}
		rest, known = o.take(rest, &given)
	}
	return rest, known
}

// parse reads options anywhere among the operands, as GNU programs do.
func (o *options) parse(words []word) (given []option, operands []string, known bool) {
	for known = true; len(words) > 0; {
		switch text := words[0].text; {
		case text == "--":
			return given, append(operands, texts(words[1:])...), known
		case isOption(text):
			var understood bool
			words, understood = o.take(words, &given)
			known = known && understood
		default:
			operands = append(operands, text)
			words = words[1:]
		}
	}
	return given, operands, known
}

// values returns the values of the options with any of the given names; a flag's is empty.
func values(given []option, names ...string) (all []string) {
	for _, o := range given {
		for _, name := range names {
			if o.name == name {
				all = append(all, o.value)
			}
		}
	}
	return all
}

func has(given []option, names ...string) bool { return values(given, names...) != nil }
