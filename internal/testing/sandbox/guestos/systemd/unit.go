package systemd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	unitfile "github.com/coreos/go-systemd/v22/unit"
	"github.com/kballard/go-shellquote"
)

var errNotFound = errors.New("could not be found")

// unit is a unit file with its drop-ins.
type unit struct {
	name string
	// files are the unit file and then its drop-ins, in the order in which they apply.
	files []string
	// values holds each setting's values by "Section.Key". An empty value has cleared those before it.
	values map[string][]string
}

// fullName adds the suffix that systemctl assumes.
func fullName(name string) string {
	if slices.Contains([]string{".service", ".socket", ".target", ".timer", ".mount", ".path"}, filepath.Ext(name)) {
		return name
	}
	return name + ".service"
}

// load reads a unit. Of several files with one name, that in the earliest folder counts.
func load(folders []string, name string) (*unit, error) {
	u := &unit{name: name, values: map[string][]string{}}
	dropIns := map[string]string{}
	for _, folder := range slices.Backward(folders) {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			u.files = []string{filepath.Join(folder, name)}
		}
		paths, _ := filepath.Glob(filepath.Join(folder, name+".d", "*.conf")) // A name that is no pattern has none.
		for _, path := range paths {
			dropIns[filepath.Base(path)] = path
		}
	}
	if u.files == nil {
		return nil, fmt.Errorf("Unit %s %w", name, errNotFound) //nolint:staticcheck // These are systemctl's words.
	}
	for _, base := range slices.Sorted(maps.Keys(dropIns)) {
		u.files = append(u.files, dropIns[base])
	}

	for _, path := range u.files {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		options, err := unitfile.DeserializeOptions(bytes.NewReader(content))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		for _, option := range options {
			key := option.Section + "." + option.Name
			u.values[key] = append(u.values[key], strings.NewReplacer("\\\n", " ", "%%", "%", "%n", name).Replace(option.Value))
			if option.Value == "" {
				delete(u.values, key)
			}
		}
	}
	return u, nil
}

// value returns the last value of a setting, or "".
func (u *unit) value(key string) string {
	if values := u.values[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// words returns the entries of settings that are lists.
func (u *unit) words(keys ...string) (words []string) {
	for _, key := range keys {
		words = append(words, strings.Fields(strings.Join(u.values[key], " "))...)
	}
	return words
}

// conditionsHold checks ConditionPathExists, the only condition that the stand-in knows.
func (u *unit) conditionsHold() bool {
	for _, condition := range u.values["Unit.ConditionPathExists"] {
		path, negated := strings.CutPrefix(condition, "!")
		if _, err := os.Stat(path); (err == nil) == negated {
			return false
		}
	}
	return true
}

// restarts says whether the service runs again after it has ended, with or without an error.
func (u *unit) restarts(failed bool) bool {
	policy := u.value("Service.Restart")
	return policy == "always" || policy == "on-failure" && failed
}

func (u *unit) restartDelay() time.Duration {
	const least = 100 * time.Millisecond
	text := u.value("Service.RestartSec")
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	delay, _ := time.ParseDuration(strings.Replace(text, "min", "m", 1)) // Like systemd, it ignores a bad value.
	return max(delay, least)
}

// environment returns the variables of Environment, and over them those of each EnvironmentFile.
func (u *unit) environment() (map[string]string, error) {
	env := map[string]string{}
	for _, line := range u.values["Service.Environment"] {
		assignments, err := shellquote.Split(line)
		if err != nil {
			return nil, fmt.Errorf("read Environment=%s: %w", line, err)
		}
		for _, assignment := range assignments {
			if name, value, ok := strings.Cut(assignment, "="); ok {
				env[name] = value
			}
		}
	}
	for _, entry := range u.values["Service.EnvironmentFile"] {
		path, optional := strings.CutPrefix(entry, "-")
		if err := readEnvironmentFile(path, env); err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
	}
	return env, nil
}

func readEnvironmentFile(path string, env map[string]string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(content)) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.HasPrefix(name, "#") {
			continue
		}
		if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
			words, err := shellquote.Split(value)
			if err != nil {
				return fmt.Errorf("read %s in %s: %w", name, path, err)
			}
			value = strings.Join(words, " ")
		}
		env[name] = value
	}
	return nil
}

// commandLine is one ExecStart or ExecStartPre.
type commandLine struct {
	argv []string
	// mayFail is the prefix "-", and asRoot is "+" or "!".
	mayFail, asRoot bool
}

var (
	wholeVariable    = regexp.MustCompile(`^\$\w+$`)
	embeddedVariable = regexp.MustCompile(`\$\$|\$\{\w+\}`)
)

// parseCommand expands variables as systemd does: $NAME, as a word of its own, becomes any number
// of arguments, and ${NAME} stays within its argument.
func parseCommand(line string, env map[string]string) (commandLine, error) {
	command := strings.TrimLeft(line, "-+!")
	prefixes := strings.TrimSuffix(line, command)
	parsed := commandLine{mayFail: strings.Contains(prefixes, "-"), asRoot: strings.ContainsAny(prefixes, "+!")}
	words, err := shellquote.Split(command)
	if err != nil {
		return parsed, fmt.Errorf("read the command %q: %w", line, err)
	}
	for _, word := range words {
		if wholeVariable.MatchString(word) {
			arguments, err := shellquote.Split(env[word[1:]])
			if err != nil {
				return parsed, fmt.Errorf("expand %s: %w", word, err)
			}
			parsed.argv = append(parsed.argv, arguments...)
			continue
		}
		parsed.argv = append(parsed.argv, embeddedVariable.ReplaceAllStringFunc(word, func(variable string) string {
			if variable == "$$" {
				return "$"
			}
			return env[strings.Trim(variable, "${}")]
		}))
	}
	if len(parsed.argv) == 0 {
		return parsed, fmt.Errorf("the command %q names no program", line)
	}
	return parsed, nil
}
