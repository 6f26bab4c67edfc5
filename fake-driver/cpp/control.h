// What tests use to set up and question the fake driver. src/lib.rs is the other side.
#pragma once
#include <sstream>

#include "model.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Applies settings, each a word followed by its values.
EXPORT void fake_configure(const char* settings) {
    std::lock_guard<std::mutex> guard(state.lock);
    std::istringstream in(settings);
    std::string word, name;
    size_t index;
    int attribute;
    while (in >> word) {
        if (word == "devices" && in >> index) {
            state.devices.resize(index);
        } else if (word == "memory" && in >> index) {
            in >> state.devices.at(index).memory;
        } else if (word == "linear_texture_width" && in >> index) {
            in >> state.devices.at(index).linear_texture_width;
        } else if (word == "attribute" && in >> index >> attribute) {
            in >> state.devices.at(index).attributes[attribute];
        } else if (word == "version") {
            in >> state.version;
        } else if (word == "refuse_ptx") {
            state.refuse_ptx = true;
        } else if (word == "parameter_bytes") {
            in >> state.parameter_bytes;
        } else if (word == "kernel_output") {
            in >> state.kernel_output;
        } else if (word == "fail_call") {
            in >> state.calls_until_failure >> state.failure;
        } else if (word == "fail_function" && in >> name) {
            in >> state.failing[name];
        } else if (word == "sticky") {
            in >> state.sticky;
        } else {
            abort();
        }
    }
}

// Gives lines of text, valid until this thread's next report. Reading a log empties it.
EXPORT const char* fake_report(const char* topic) {
    std::lock_guard<std::mutex> guard(state.lock);
    thread_local std::string text;
    text.clear();
    if (!strcmp(topic, "calls")) text.swap(state.calls);
    if (!strcmp(topic, "launches")) text.swap(state.launches);
    if (!strcmp(topic, "textures")) text.swap(state.textures);
    if (!strcmp(topic, "violations")) text.swap(state.violations);
    if (!strcmp(topic, "context_stack")) {
        for (Handle context : context_stack) text += std::to_string(state.contexts[context].device) + "\n";
    }
    if (!strcmp(topic, "live")) {
        for (auto& [handle, resource] : state.resources) {
            if (!resource->released) text += resource->kind + "\n";
        }
        for (auto& [handle, context] : state.contexts) {
            for (int i = 0; i < context.references; i++) text += "context\n";
        }
    }
    return text.c_str();
}

// A child process gets its settings from the environment.
static const bool configured = [] {
    if (const char* settings = getenv("FAKE_DRIVER_SETTINGS")) fake_configure(settings);
    return true;
}();
