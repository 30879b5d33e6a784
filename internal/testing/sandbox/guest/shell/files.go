package shell

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"testing/fstest"

	"mvdan.cc/sh/v3/interp"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/disk"
)

// resolve returns the absolute path of a name that a running script uses.
func resolve(ctx context.Context, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", interp.HandlerCtx(ctx).Env.Get(folderVariable).String(), name)
}

// newFileMode is the mode of a file that a running script makes.
func newFileMode(ctx context.Context) fs.FileMode {
	umask, err := strconv.ParseUint(interp.HandlerCtx(ctx).Env.Get(umaskVariable).String(), 8, 32)
	if err != nil {
		return 0o644
	}
	return 0o666 &^ fs.FileMode(umask)
}

// openFile is the target or the source of a redirection.
type openFile struct {
	io.Reader
	write func(content string)
}

func (f openFile) Write(content []byte) (int, error) {
	f.write(string(content))
	return len(content), nil
}

func (openFile) Close() error { return nil }

func (s *Shell) open(ctx context.Context, name string, flag int, _ fs.FileMode) (io.ReadWriteCloser, error) {
	name = resolve(ctx, name)
	nothing := openFile{Reader: strings.NewReader(""), write: func(string) {}}
	if strings.HasPrefix(name, "/dev/") {
		return nothing, nil
	}
	if flag&os.O_CREATE == 0 {
		content, err := s.Disk.Read(name)
		return openFile{Reader: strings.NewReader(content), write: nothing.write}, err
	}

	file, exists := s.Disk.Lookup(name)
	if folder, _ := s.Disk.Lookup(path.Dir(name)); !folder.Mode.IsDir() || file.Mode.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	if !exists {
		file.Mode = newFileMode(ctx)
	}
	if flag&os.O_TRUNC != 0 {
		file.Content = ""
	}
	s.Disk.Write(name, file)
	return openFile{Reader: nothing.Reader, write: func(content string) { s.Disk.Append(name, file.Mode, content) }}, nil
}

func (s *Shell) stat(_ context.Context, name string, _ bool) (fs.FileInfo, error) {
	file, exists := s.Disk.Lookup(name)
	if !exists {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return describe(name, file)
}

func (s *Shell) readFolder(_ context.Context, folder string) ([]fs.DirEntry, error) {
	var entries []fs.DirEntry
	for _, name := range s.Disk.Paths(folder) {
		if path.Dir(name) != path.Clean(folder) {
			continue
		}
		file, _ := s.Disk.Lookup(name)
		info, err := describe(name, file)
		if err != nil {
			return nil, err
		}
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, nil
}

func describe(name string, file disk.File) (fs.FileInfo, error) {
	name = path.Join(".", path.Base(name))
	return fstest.MapFS{name: {Mode: file.Mode, Data: []byte(file.Content)}}.Stat(name)
}
