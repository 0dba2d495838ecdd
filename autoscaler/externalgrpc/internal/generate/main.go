// Generate compiles a .proto file to Go, in place of protoc and protoc-gen-go. It is
// a module of its own, so that the library does not depend on a compiler.
//
//	go run . DIRECTORY FILE
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/pluginpb"
)

// registeredUnder keeps the file's name unique in the protobuf registry.
const registeredUnder = "nodegroupkit/externalgrpc/"

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: generate DIRECTORY FILE")
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func generate(directory, name string) error {
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{directory}}),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return err
	}
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: []string{registeredUnder + name}}
	for i := range files[0].Imports().Len() {
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(files[0].Imports().Get(i)))
	}
	file := protodesc.ToFileDescriptorProto(files[0])
	file.Name = &request.FileToGenerate[0]
	request.ProtoFile = append(request.ProtoFile, file)

	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	gengo.GenerateFile(plugin, plugin.FilesByPath[file.GetName()])
	response := plugin.Response()
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	generated := response.File[0]
	return os.WriteFile(filepath.Join(directory, filepath.Base(generated.GetName())), []byte(generated.GetContent()), 0o644) //nolint:gosec // Source code is for all to read.
}
