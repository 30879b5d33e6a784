// Package disk is a simulated guest's file system, in memory.
package disk

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// File is a file or, if its mode says so, a folder.
type File struct {
	Mode    fs.FileMode
	Content string
}

// Disk holds files by their absolute paths. The commands of a pipeline may use it at once.
type Disk struct {
	mu    sync.Mutex
	files map[string]File
}

// New returns a disk with these folders and no files.
func New(folders ...string) *Disk {
	d := &Disk{files: map[string]File{"/": {Mode: fs.ModeDir | 0o755}}}
	for _, folder := range folders {
		d.MakeFolder(folder)
	}
	return d
}

// MakeFolder makes a folder and those above it.
func (d *Disk) MakeFolder(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name = absolute(name); name != "/"; name = path.Dir(name) {
		if _, exists := d.files[name]; !exists {
			d.files[name] = File{Mode: fs.ModeDir | 0o755}
		}
	}
}

// Write makes or replaces a file, and makes the folders above it.
func (d *Disk) Write(name string, file File) {
	d.MakeFolder(path.Dir(name))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files[absolute(name)] = file
}

// Append adds to the end of a file. It gives the mode only to a file that it has to make.
func (d *Disk) Append(name string, mode fs.FileMode, content string) {
	file, exists := d.Lookup(name)
	if !exists {
		file.Mode = mode
	}
	file.Content += content
	d.Write(name, file)
}

// Lookup returns a file or a folder.
func (d *Disk) Lookup(name string) (file File, exists bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	file, exists = d.files[absolute(name)]
	return file, exists
}

// Read returns the content of a file.
func (d *Disk) Read(name string) (string, error) {
	file, exists := d.Lookup(name)
	if !exists || file.Mode.IsDir() {
		return "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return file.Content, nil
}

// Remove removes a file, or a folder with all that is in it.
func (d *Disk) Remove(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name = absolute(name)
	maps.DeleteFunc(d.files, func(other string, _ File) bool { return other == name || strings.HasPrefix(other, name+"/") })
}

// Paths lists the files and folders at any depth below a folder, in order.
func (d *Disk) Paths(folder string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	prefix := strings.TrimSuffix(absolute(folder), "/") + "/"
	var paths []string
	for name := range d.files {
		if name != "/" && strings.HasPrefix(name, prefix) {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	return paths
}

func absolute(name string) string { return path.Join("/", name) }
