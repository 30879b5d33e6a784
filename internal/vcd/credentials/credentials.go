// Package credentials reads VCD's address and login from a mounted Secret, for the programs that have no MachineClass.
package credentials

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

const (
	// rereadAfter is how long a reading is used. Polling sees through the links that the kubelet swaps, which watches miss.
	rereadAfter = 5 * time.Second

	// currentVersion is the link by which the kubelet replaces all files of a mounted Secret at once.
	currentVersion = "..data"
)

// Translation turns the files of a folder that another program's users have filled into the keys of our Secret.
type Translation func(files map[string][]byte) (map[string][]byte, error)

// Folder holds a file for each key of the Secret that the machine controller reads too. It is safe for concurrent use.
type Folder struct {
	Path string
	// Translate may be nil.
	Translate Translation

	mu     sync.Mutex
	readAt time.Time
	// secret and warnings are those of the last reading that was valid.
	secret   *api.Secret
	warnings []string
	// mistake is the last one that was logged.
	mistake string
}

// Secret returns what the folder holds now. Callers share the result and must not change it.
//
// It fails only if the folder has never been valid. A later mistake is logged and the earlier
// credentials stay in use, since they may well work, and a faulty edit should not stop a running cluster.
func (f *Folder) Secret() (*api.Secret, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.secret != nil && time.Since(f.readAt) < rereadAfter {
		return f.secret, nil
	}
	f.readAt = time.Now()

	secret, warnings, err := f.read()
	switch {
	case err == nil:
		if f.secret != nil && *f.secret != *secret {
			klog.InfoS("The credentials have changed", "folder", f.Path, "vcd", secret.String())
		}
		f.secret, f.warnings, f.mistake = secret, warnings, ""
	case f.secret == nil:
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	case err.Error() != f.mistake:
		f.mistake = err.Error()
		klog.ErrorS(err, "The credentials have become invalid, so the earlier ones stay in use; correct the Secret", "folder", f.Path)
	}
	return f.secret, nil
}

// Warnings describes the files that the last valid reading has ignored, although their author seems to count on them.
func (f *Folder) Warnings() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.warnings
}

func (f *Folder) read() (*api.Secret, []string, error) {
	data, err := readFiles(f.Path)
	if f.Translate != nil && errors.Is(err, fs.ErrNotExist) {
		data, err = map[string][]byte{}, nil // The translation may have the whole login.
	}
	if err == nil && f.Translate != nil {
		data, err = f.Translate(data)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(data) == 0 {
		return nil, nil, errors.New("the folder is empty; mount the Secret there, or write a file for each of its keys")
	}
	secret, err := api.DecodeSecret(data)
	return secret, api.SecretWarnings(data), err
}

func readFiles(folder string) (map[string][]byte, error) {
	// Following the link only once keeps a new user name from meeting the old password, which could lock the account.
	if version, err := filepath.EvalSymlinks(filepath.Join(folder, currentVersion)); err == nil {
		folder = version
	}
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		return nil, errors.New("it is a file, but must be a folder with a file for each key of the Secret")
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if files[entry.Name()], err = os.ReadFile(filepath.Join(folder, entry.Name())); err != nil { //nolint:gosec // The user names the folder.
			return nil, err
		}
	}
	return files, nil
}

// Text decodes a file by its byte-order mark, if it has one, for a Translation that must look into it.
func Text(file []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // What cannot be decoded becomes U+FFFD.
	return string(text)
}
