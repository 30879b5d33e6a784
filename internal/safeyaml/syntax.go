package safeyaml

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	yamlv2 "go.yaml.in/yaml/v2"
)

// SyntaxError says where and why a text is not YAML. It holds nothing of the text.
type SyntaxError struct {
	// Line counts from 1. It is 0 if the parser does not tell.
	Line  int
	Cause string
}

func (e *SyntaxError) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
}

// parseOnly is a target for Unmarshal that decodes nothing, so a document is parsed without expanding its aliases.
type parseOnly struct{}

func (*parseOnly) UnmarshalYAML(func(any) error) error { return nil }

// explainParseError parses the text again with version 2 of the YAML library. That version names the line
// of the mistake, whereas version 3 names the line at which the enclosing block begins.
func explainParseError(text []byte, err error) *SyntaxError {
	if exact := yamlv2.Unmarshal(text, new(parseOnly)); exact != nil {
		err = exact
	}
	return explain(text, err)
}

var (
	// grammarProblem matches the parser's fixed phrases. Its other messages can quote the text.
	grammarProblem = regexp.MustCompile(`^yaml: (?:line (\d+): )?((?:found|did not find|could not find|mapping (?:values|keys) are|block sequence entries are|exceeded max depth) .*)$`)
	// countedFromZero matches the problems for which the parser reports a line number that is too low by one.
	countedFromZero = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
	noBreakSpace    = regexp.MustCompile(`(^ *|:)\x{a0}`)
	unknownAnchor   = regexp.MustCompile(`^yaml: unknown anchor '(.*)' referenced$`)
)

// explain turns the parser's error into one that gives advice, and that quotes nothing of the text.
func explain(text []byte, err error) *SyntaxError {
	message := err.Error()
	if match := grammarProblem.FindStringSubmatch(message); match != nil {
		line, _ := strconv.Atoi(match[1]) // The parser leaves out the number of the first line.
		if countedFromZero.MatchString(match[2]) {
			line++
		}
		return explainGrammarProblem(bytes.Split(bytes.TrimRight(text, "\r\n"), []byte("\n")), line, match[2])
	}
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		return &SyntaxError{lineAt(text, bytes.Index(text, []byte("*"+match[1]))), "a value begins with *, which makes it an alias, but there is no such anchor; put the value in quotes"}
	}
	switch {
	case !utf8.Valid(text):
		return &SyntaxError{lineAt(text, bytes.IndexRune(text, utf8.RuneError)), "the text is not UTF-8; save it as UTF-8"}
	case strings.Contains(message, "control characters"):
		control := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }
		return &SyntaxError{lineAt(text, bytes.IndexFunc(text, control)), "there is a control character, as in UTF-16 without a byte-order mark; remove it, or save the text as UTF-8"}
	case strings.Contains(message, "map key"):
		return &SyntaxError{lineAt(text, bytes.Index(text, []byte("{{"))), "a key is empty, a list or an object, as in a template's {{ }} that was not filled in; fill it in, or put it in quotes"}
	}
	return &SyntaxError{Cause: "a value does not fit its tag, is merged by << without being an object, or is a number such as .inf; put it in quotes"}
}

// explainGrammarProblem looks at the line for a usual cause. If it finds none, it adds advice to the words of the parser.
func explainGrammarProblem(lines [][]byte, line int, problem string) *SyntaxError {
	line = min(max(line, 1), len(lines))
	content := lines[line-1]
	indentation := content[:len(content)-len(bytes.TrimLeft(content, " \t"))]
	switch {
	case bytes.ContainsRune(indentation, '\t'):
		problem = "a tab is used as indentation; indent with spaces"
	case bytes.HasPrefix(content, []byte("```")):
		problem = "it is the fence of a Markdown block; remove it, and the one at the end"
	case slices.ContainsFunc(lines[max(line-2, 0):line], noBreakSpace.Match):
		// The parser reads such a line as plain text, and may fail only at the next one.
		problem = "this line or the one before has a no-break space where a space belongs, as text from a web page can; type it again"
	case strings.Contains(problem, "escape") || strings.Contains(problem, "hexdecimal"):
		problem += "; a backslash needs single quotes around the value, not double ones"
	case strings.Contains(problem, "',' or") || strings.Contains(problem, "end of stream"):
		problem += "; close the bracket or quote that opens here or above"
	default:
		problem += "; check the indentation, and put a value with special characters in quotes"
	}
	return &SyntaxError{line, problem}
}

// lineAt returns the line of an offset, or 0 for a search that has found nothing.
func lineAt(text []byte, offset int) int {
	if offset < 0 {
		return 0
	}
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}
