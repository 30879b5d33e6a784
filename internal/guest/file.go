package guest

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"strings"
)

// File is a file to write in the guest. Its path must have no character that a shell treats specially.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content string
}

// scriptHead begins a shell script that writes files.
const scriptHead = `#!/bin/sh
put() {
  mkdir -p "${2%/*}" && (umask 077 && echo "$3" | base64 -d >"$2") && chmod "$1" "$2"
}
`

// writeFileCommands returns lines for a script that begins with scriptHead. They carry the files in base64,
// so that the shell interprets nothing in them.
func writeFileCommands(indent string, files []File) string {
	var lines strings.Builder
	for _, file := range files {
		fmt.Fprintf(&lines, "%sput %o %s %s\n", indent, uint32(file.Mode), file.Path, base64.StdEncoding.EncodeToString([]byte(file.Content)))
	}
	return lines.String()
}

var escapeInQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)

// Variable returns a line that both a shell and systemd's EnvironmentFile read as setting the variable to the value.
func Variable(name, value string) string {
	return fmt.Sprintf("%s=\"%s\"\n", name, escapeInQuotes.Replace(value))
}
