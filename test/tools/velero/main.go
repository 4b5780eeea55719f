// Command velero-plugin-folder keeps Velero's backups in a folder, so that the tests need no object store.
// The module also pins Velero itself, as a tool.
package main

import (
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/vmware-tanzu/velero/pkg/plugin/framework"
	"github.com/vmware-tanzu/velero/pkg/plugin/velero"
)

func main() {
	framework.NewServer().RegisterObjectStore("nsonboard.dev/folder", func(logrus.FieldLogger) (any, error) { return &folder{}, nil }).Serve()
}

// folder has one file for each key, and no buckets. Whoever runs Velero serves it at the URL.
type folder struct{ root, url string }

var _ velero.ObjectStore = (*folder)(nil)

func (f *folder) Init(config map[string]string) error {
	f.root, f.url = config["root"], config["url"]
	return nil
}

func (f *folder) path(key string) string { return filepath.Join(f.root, url.PathEscape(key)) }

func (f *folder) PutObject(_, key string, body io.Reader) error {
	content, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return os.WriteFile(f.path(key), content, 0o600)
}

func (f *folder) ObjectExists(_, key string) (bool, error) {
	_, err := os.Stat(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (f *folder) GetObject(_, key string) (io.ReadCloser, error) { return os.Open(f.path(key)) }

func (f *folder) DeleteObject(_, key string) error { return os.Remove(f.path(key)) }

func (f *folder) ListObjects(_, prefix string) (keys []string, err error) {
	files, err := os.ReadDir(f.root)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		key, err := url.PathUnescape(file.Name())
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (f *folder) ListCommonPrefixes(bucket, prefix, delimiter string) (prefixes []string, err error) {
	keys, err := f.ListObjects(bucket, prefix)
	for _, key := range keys {
		if next, _, found := strings.Cut(key[len(prefix):], delimiter); found {
			prefixes = append(prefixes, prefix+next+delimiter)
		}
	}
	return slices.Compact(prefixes), err
}

func (f *folder) CreateSignedURL(_, key string, _ time.Duration) (string, error) {
	return f.url + "/" + url.PathEscape(url.PathEscape(key)), nil
}
