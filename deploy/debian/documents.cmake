# cpack runs this on the staged files, to give each package the documents that Debian asks for.
function(add_document from to)
  execute_process(COMMAND install -D -m 644 ${CMAKE_CURRENT_LIST_DIR}/${from} ${to}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

foreach(component client daemon)
  string(TOUPPER ${component} key)
  set(package ${CPACK_DEBIAN_${key}_PACKAGE_NAME})
  set(share ${CPACK_TEMPORARY_DIRECTORY}/${component}/usr/share)
  add_document(changelog ${share}/doc/${package}/changelog)
  add_document(copyright ${share}/doc/${package}/copyright)
  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/${package}.lintian-overrides)
    add_document(${package}.lintian-overrides ${share}/lintian/overrides/${package})
  endif()
  file(GLOB pages ${share}/man/*/*)
  execute_process(COMMAND gzip -9n ${share}/doc/${package}/changelog ${pages}
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()
