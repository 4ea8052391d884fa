transom_library(workspace
  SOURCES blobs.cc change_builder.cc copy_warnings.cc digest.cc file_copy.cc git_borrowed.cc
          git_config.cc git_copy.cc git_facts.cc git_folder.cc git_history.cc git_ignores.cc
          git_index.cc git_library.cc git_objects.cc git_one_commit.cc git_pack.cc git_repository.cc
          hide_list.cc hide_rules.cc host_files.cc layer_writer.cc location.cc secret_screen.cc
          snapshot.cc source_listing.cc source_walk.cc
          change_writer.cc node_copy.cc plain_copy.cc plain_trim.cc tree_copy.cc upper_copy.cc
          installations.cc lock_files.cc snapshot_head.cc
  PUBLIC transom_common transom_layers transom_link_proto transom_store_proto
  PRIVATE transom_gitignore transom_policy OpenSSL::Crypto PkgConfig::libgit2
          ZLIB::ZLIB)
