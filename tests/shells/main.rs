//! The runner under real shells, through `sweep apply --target local`. Every shell gets the same scenarios.

#[path = "../support/mod.rs"]
mod support;

mod completions;
mod endings;
mod environment;
mod files;
mod folders;
mod lines;
mod metrics;
mod queues;
mod shell;
mod truth;
mod usage;

use support::scripted;

macro_rules! under {
    ($module:ident, $shell:ident $(, #[$ignore:meta])?) => {
        under!(@each $module, $shell, [$(#[$ignore])?], endings: [
            a_failure_leaves_its_neighbour_to_finish,
            term_reaches_each_run_once_and_is_no_success,
            a_wrapped_program_gets_the_grace_time,
            kill_follows_the_grace_time,
            each_attempt_has_its_own_timeout,
            retries_repeat_only_the_failed_run,
            children_neither_hang_the_runner_nor_survive,
            a_failed_setup_fails_its_runs,
            a_setup_that_ignores_term_can_be_cancelled,
            a_missing_command_is_named,
            every_signal_has_its_default,
            a_run_that_has_stopped_itself_hears_its_cancel,
        ], lines: [
            lines_are_live,
            long_lines_come_back_whole,
            odd_bytes_come_back_unchanged,
            nothing_printed_passes_for_a_record,
        ], metrics: [
            the_runner_and_the_client_read_lines_alike,
            values_are_those_of_the_last_attempt_and_its_file,
            patterns_catch_what_the_client_would,
        ], environment: [
            awkward_values_arrive_unchanged,
            setup_prepares_the_runs,
            the_users_path_is_theirs_alone,
            a_run_is_told_who_it_is,
            a_hundred_runs_share_a_container,
            a_large_value_arrives_in_a_file,
            each_run_gets_its_own_device,
            neighbours_get_their_shares,
            variables_that_a_shell_minds_arrive_or_are_refused,
            devices_are_those_that_the_container_has,
            a_part_of_a_gpu_or_of_a_core_is_all_that_a_run_takes,
            runs_that_only_take_turns_have_no_neighbours,
            ports_and_temporary_folders_are_each_runs_own,
        ], truth: [
            the_last_line_counts_however_long_the_filter_takes,
            a_helper_that_holds_the_last_lines_may_pass_them_on,
            a_progress_bar_loses_no_update,
            a_huge_line_comes_back_with_its_value,
            a_clock_that_is_set_changes_no_timeout,
            a_killed_filter_marks_the_value_as_doubtful,
        ], queues: [
            a_run_starts_on_the_device_that_has_come_free,
            mixed_shares_never_overfill_a_container,
            timeout_retries_and_cancel_are_each_runs_own,
            a_live_container_takes_added_runs,
            runs_that_come_as_a_container_ends_start_once,
            ten_thousand_cancels_are_read_once,
        ], files: [
            tables_are_read_as_people_save_them,
            only_whole_rows_of_this_run_count,
            packed_runs_each_have_their_own_working_folder,
            a_value_from_a_doubtful_file_is_marked,
            a_run_that_resumes_keeps_its_best_value,
        ], folders: [
            a_folder_describes_its_run_and_keeps_its_log,
            the_runners_files_give_no_metric_and_their_failure_no_false_outcome,
            no_launch_writes_in_a_folder_that_another_has_or_has_finished,
            an_attempt_that_cannot_be_prepared_says_why,
        ], usage: [
            usage_is_measured_or_left_unknown,
        ]);
    };
    (@each $module:ident, $shell:ident, $attributes:tt, $($file:ident: [$($scenario:ident,)*]),*) => {
        mod $module {
            $($(under!(@one $shell, $attributes, $file, $scenario);)*)*
            under!(@one $shell, [#[ignore = "needs mount namespaces"]], truth, a_full_disk_turns_no_timeout_into_a_success);
        }
    };
    (@one $shell:ident, [$($attribute:tt)*], $file:ident, $scenario:ident) => {
        #[test]
        $($attribute)*
        fn $scenario() {
            crate::$file::$scenario(crate::shell::Shell::$shell);
        }
    };
}

under!(own_sh, Own);
under!(without_awk, WithoutAwk, #[ignore = "repeats `own_sh`, slowly"]);
under!(busybox, Busybox, #[ignore = "needs busybox"]);
under!(bash_with_gawk, BashWithGawk, #[ignore = "needs gawk"]);
under!(like_macos, LikeMacos, #[ignore = "needs original-awk, unshare and mount namespaces"]);
