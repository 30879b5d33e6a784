package main

import (
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/eventreasons"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/child"
)

const module = "github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd"

// source is the Go code of the checkout, without its tests.
type source struct {
	// compiled maps each import path, those of dependencies too, to the compiler's output.
	compiled map[string]string
	// files holds the parsed files of our own packages, under their folders.
	files map[string][]*ast.File
}

func loadSource(ctx context.Context) (*source, error) {
	list := child.Command{Path: "go", Args: []string{"list", "-export", "-deps", "-json=ImportPath,Export,Dir,GoFiles", "./cmd/...", "./pkg/..."}}
	output, err := list.Output(ctx)
	if err != nil {
		return nil, err
	}
	s := &source{compiled: map[string]string{}, files: map[string][]*ast.File{}}
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var pkg struct {
			ImportPath, Export, Dir string
			GoFiles                 []string
		}
		if err := decoder.Decode(&pkg); err != nil {
			return nil, fmt.Errorf("read the output of go list: %w", err)
		}
		s.compiled[pkg.ImportPath] = pkg.Export
		folder, ours := strings.CutPrefix(pkg.ImportPath, module+"/")
		if !ours {
			continue
		}
		for _, name := range pkg.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			s.files[folder] = append(s.files[folder], file)
		}
	}
	return s, nil
}

func (s *source) importer() types.Importer {
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if s.compiled[path] == "" {
			return nil, fmt.Errorf("nothing imports %s any more", path)
		}
		return os.Open(s.compiled[path])
	})
}

// publicFolders returns the packages under pkg/ that other modules can import.
func (s *source) publicFolders() (folders []string) {
	for folder := range s.files {
		if strings.HasPrefix(folder, "pkg/") && !isInternal(folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// inspect visits every node of every file.
func (s *source) inspect(visit func(ast.Node)) {
	for _, files := range s.files {
		for _, file := range files {
			for node := range ast.Preorder(file) {
				visit(node)
			}
		}
	}
}

// stringIn returns the value of a string literal, or "" for any other node.
func stringIn(node ast.Node) string {
	literal, ok := node.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return ""
	}
	text, _ := strconv.Unquote(literal.Value) // The parser has accepted it.
	return text
}

// routes returns the patterns that are registered with an HTTP mux, by the controller or the simulator.
func (s *source) routes() (names []string, _ error) {
	s.inspect(func(node ast.Node) {
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) != 2 {
			return
		}
		method, ok := call.Fun.(*ast.SelectorExpr)
		registers := ok && (method.Sel.Name == "Handle" || method.Sel.Name == "HandleFunc")
		if pattern := stringIn(call.Args[0]); registers && pattern != "" {
			names = append(names, "route "+pattern)
		}
	})
	return names, nil
}

func eventReasons() (names []string, _ error) {
	reasons, err := eventreasons.In(os.DirFS("."))
	for _, reason := range reasons {
		names = append(names, "event-reason "+reason)
	}
	return names, err
}
