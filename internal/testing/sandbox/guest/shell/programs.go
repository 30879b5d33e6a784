package shell

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/interp"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/decode"
)

const notFound = interp.ExitStatus(127)

// process is one run of a program.
type process struct {
	// args lacks the program's name.
	args   []string
	stdin  io.Reader
	stdout io.Writer
}

// operands returns the arguments that are not options.
func (p process) operands() []string {
	return slices.DeleteFunc(slices.Clone(p.args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
}

// has reports whether the option of this letter is given, alone or among others.
func (p process) has(letter string) bool {
	return slices.ContainsFunc(p.args, func(arg string) bool {
		return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, letter)
	})
}

// runProgram turns a program's failure into an exit status, since any other error would end the script.
func (s *Shell) runProgram(ctx context.Context, args []string) error {
	handler := interp.HandlerCtx(ctx)
	err := s.program(ctx, args[0], process{args: args[1:], stdin: handler.Stdin, stdout: handler.Stdout})
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return status
	}
	if err != nil {
		return interp.ExitStatus(1)
	}
	return nil
}

// program has those that user data needs to write files. Any other succeeds and does nothing.
func (s *Shell) program(ctx context.Context, name string, p process) error {
	if _, onDisk := s.Disk.Lookup(resolve(ctx, name)); onDisk && strings.Contains(name, "/") {
		return s.execute(ctx, p, resolve(ctx, name))
	}
	name = path.Base(name)
	if slices.Contains(s.Missing, name) {
		return notFound
	}
	if succeeds := s.Programs[name]; succeeds != nil && !succeeds(p.args) {
		return interp.ExitStatus(1)
	}
	switch name {
	case "sh", "bash":
		return s.subshell(ctx, name, p)
	case "cat":
		return s.printDecoded(ctx, p, "")
	case "base64":
		if p.has("d") || slices.Contains(p.args, "--decode") {
			return s.printDecoded(ctx, p, "base64")
		}
		return s.encode(ctx, p)
	case "gunzip", "zcat":
		return s.printDecoded(ctx, p, "gzip")
	case "grep":
		return s.grep(ctx, p)
	case "tee":
		return s.tee(ctx, p)
	case "chmod":
		return s.chmod(ctx, p)
	case "mkdir":
		for _, folder := range p.operands() {
			s.Disk.MakeFolder(resolve(ctx, folder))
		}
	case "touch":
		for _, file := range p.operands() {
			if _, err := s.open(ctx, file, os.O_CREATE, 0); err != nil {
				return err
			}
		}
	case "rm":
		for _, file := range p.operands() {
			s.Disk.Remove(resolve(ctx, file))
		}
	case "hostname":
		if names := p.operands(); len(names) > 0 {
			s.setKernelHostname(names[0])
		} else {
			fmt.Fprintln(p.stdout, s.Hostname())
		}
	case "hostnamectl":
		if words := p.operands(); len(words) == 2 && strings.HasSuffix(words[0], "hostname") {
			s.SetHostname(words[1])
		}
	}
	return nil
}

func (s *Shell) subshell(ctx context.Context, interpreter string, p process) error {
	operands := p.operands()
	child := process{stdin: p.stdin, stdout: p.stdout}
	if p.has("e") {
		child.args = []string{"-e"}
	}
	switch {
	case len(operands) == 0:
		script, err := s.input(ctx, p, nil)
		if err != nil {
			return err
		}
		return s.interpret(ctx, child, interpreter, script)
	case p.has("c"):
		return s.interpret(ctx, child, interpreter, operands[0])
	default:
		child.args = slices.Concat(child.args, []string{"--"}, operands[1:])
		return s.runFile(ctx, child, interpreter, resolve(ctx, operands[0]))
	}
}

// input returns the content of the files or, if there are none, the standard input.
func (s *Shell) input(ctx context.Context, p process, files []string) (string, error) {
	if len(files) == 0 && p.stdin != nil {
		content, err := io.ReadAll(p.stdin)
		return string(content), err
	}
	var all strings.Builder
	for _, name := range files {
		content, err := s.Disk.Read(resolve(ctx, name))
		if err != nil {
			return "", err
		}
		all.WriteString(content)
	}
	return all.String(), nil
}

// printDecoded prints a program's input without the encoding of this name.
func (s *Shell) printDecoded(ctx context.Context, p process, encoding string) error {
	content, err := s.input(ctx, p, p.operands())
	if err != nil {
		return err
	}
	if content, err = decode.Named(encoding, content); err != nil {
		return err
	}
	_, err = io.WriteString(p.stdout, content)
	return err
}

func (s *Shell) encode(ctx context.Context, p process) error {
	content, err := s.input(ctx, p, p.operands())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(p.stdout, base64.StdEncoding.EncodeToString([]byte(content)))
	return err
}

func (s *Shell) grep(ctx context.Context, p process) error {
	operands := p.operands()
	if len(operands) == 0 {
		return errors.New("no pattern")
	}
	expression := operands[0]
	if p.has("F") {
		expression = regexp.QuoteMeta(expression)
	}
	if p.has("x") {
		expression = "^(" + expression + ")$"
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return err
	}
	content, err := s.input(ctx, p, operands[1:])
	if err != nil {
		return err
	}
	err = errors.New("no line matches")
	for line := range strings.Lines(content) {
		if pattern.MatchString(strings.TrimSuffix(line, "\n")) == p.has("v") {
			continue
		}
		if p.has("q") {
			return nil
		}
		_, err = io.WriteString(p.stdout, line)
	}
	return err
}

func (s *Shell) tee(ctx context.Context, p process) error {
	flag := os.O_CREATE | os.O_TRUNC
	if p.has("a") {
		flag = os.O_CREATE
	}
	outputs := []io.Writer{p.stdout}
	for _, name := range p.operands() {
		file, err := s.open(ctx, name, flag, 0)
		if err != nil {
			return err
		}
		outputs = append(outputs, file)
	}
	return s.printDecoded(ctx, process{stdin: p.stdin, stdout: io.MultiWriter(outputs...)}, "")
}

// chmod knows octal modes and +x.
func (s *Shell) chmod(ctx context.Context, p process) error {
	operands := p.operands()
	if len(operands) < 2 {
		return errors.New("no file")
	}
	for _, name := range operands[1:] {
		name = resolve(ctx, name)
		file, exists := s.Disk.Lookup(name)
		if !exists {
			return fs.ErrNotExist
		}
		if mode, err := strconv.ParseUint(operands[0], 8, 32); err == nil {
			file.Mode = file.Mode.Type() | fs.FileMode(mode).Perm()
		} else if strings.HasSuffix(operands[0], "+x") {
			file.Mode |= 0o111
		}
		s.Disk.Write(name, file)
	}
	return nil
}
